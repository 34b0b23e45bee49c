package gateway

// This file checks the first bytes that a client sends into a tunnel.

import (
	"bytes"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"slices"
	"strings"
	"time"

	"boxbuild/internal/fault"
	"boxbuild/internal/text"
)

// maxHello is twice the largest handshake message that crypto/tls reads.
const maxHello = 128 << 10

// alertAccessDenied is a fatal TLS alert, the only way to refuse inside a tunnel.
var alertAccessDenied = []byte{21, 3, 3, 0, 2, 2, 49}

// helloChecker checks within the first Read, since in some protocols the server speaks first.
//
// Many sites share one address, and the name in a TLS hello picks among them, so that name must
// be the one that was allowed. Port 443 carries nothing else, but for ssh with the user's agent.
type helloChecker struct {
	readAhead
	target target
	ssh    bool

	rest    io.Reader
	refused error
}

func (c *helloChecker) Read(p []byte) (int, error) {
	if c.rest == nil {
		hello, err := c.check()
		if isRefusal(err) {
			c.refused = err
			_, _ = c.Write(alertAccessDenied)
		}
		if err != nil {
			return 0, err
		}
		c.rest = io.MultiReader(bytes.NewReader(hello), c.ahead)
	}
	return c.rest.Read(p)
}

func (c *helloChecker) check() (consumed []byte, err error) {
	if c.target.port != 443 && (c.target.addr.IsValid() || !c.startsWithHello()) {
		return nil, nil
	}
	_ = c.SetReadDeadline(time.Now().Add(headerTimeout))
	defer func() { _ = c.SetReadDeadline(time.Time{}) }()
	switch {
	case !c.startsWithSSH():
		return checkHello(c.ahead, c.target)
	case !c.ssh:
		return nil, refusef("ssh to %s needs %s", c.target, fault.Field("Network.SSHAgent"))
	}
	return nil, nil
}

// startsWithHello looks for a TLS handshake record that holds a ClientHello.
func (c readAhead) startsWithHello() bool {
	const handshake, major, clientHello = 22, 3, 1
	if first, _ := c.ahead.Peek(1); len(first) == 0 || first[0] != handshake {
		return false
	}
	start, err := c.ahead.Peek(6)
	return err == nil && start[1] == major && start[5] == clientHello
}

func (c readAhead) startsWithSSH() bool {
	start, _ := c.ahead.Peek(4)
	return string(start) == "SSH-"
}

// startsWithHTTP spares a client of another protocol the wait for a request's end.
func (c readAhead) startsWithHTTP() bool {
	start, err := c.ahead.Peek(4)
	return err == nil && slices.ContainsFunc(append([]string{"PRI", "CONNECT"}, knownMethods...), func(method string) bool {
		return strings.HasPrefix(method+" ", string(start))
	})
}

// checkHello reads a TLS ClientHello and returns the bytes that it consumed.
func checkHello(box io.Reader, t target) ([]byte, error) {
	var seen bytes.Buffer
	var hello *tls.ClientHelloInfo
	// crypto/tls does the parsing, and is stopped before it would answer.
	_ = tls.Server(readOnlyConn{r: io.TeeReader(io.LimitReader(box, maxHello), &seen)}, &tls.Config{
		GetConfigForClient: func(info *tls.ClientHelloInfo) (*tls.Config, error) {
			hello = info
			return nil, errors.ErrUnsupported
		},
	}).Handshake()

	switch {
	case seen.Len() == 0:
		return nil, io.EOF
	case hello == nil:
		return nil, refusef("the tunnel to %s did not start with a TLS hello", t)
	case hello.ServerName == "" && t.addr.IsValid():
		return seen.Bytes(), nil // TLS has no way to name an address.
	}
	if named, err := parseNameInBox(hello.ServerName); err != nil || named.host != t.host {
		return nil, refusef("the TLS server name %.100q differs from the tunnel's target %s", hello.ServerName, t)
	}
	return seen.Bytes(), nil
}

// readOnlyConn has the methods that crypto/tls calls up to the first message.
type readOnlyConn struct {
	net.Conn
	r io.Reader
}

func (c readOnlyConn) Read(p []byte) (int, error) { return c.r.Read(p) }
func (c readOnlyConn) Write([]byte) (int, error)  { return 0, io.ErrClosedPipe }

// sshDisconnect is a server's whole side of an ssh connection that ends with a message, by RFC 4253.
func sshDisconnect(message string) []byte {
	const disconnect, hostNotAllowed, block = 1, 1, 8
	message = text.Clean(message)
	payload := binary.BigEndian.AppendUint32([]byte{disconnect, 0, 0, 0, hostNotAllowed}, uint32(len(message)))
	payload = append(append(payload, message...), 0, 0, 0, 0)
	padding := 2*block - (5+len(payload))%block
	header := binary.BigEndian.AppendUint32(nil, uint32(1+len(payload)+padding))
	return slices.Concat([]byte("SSH-2.0-boxbuild\r\n"), header, []byte{byte(padding)}, payload, make([]byte, padding))
}
