package gateway

import (
	"bytes"
	"crypto/tls"
	"errors"
	"io"
	"net"

	"boxbuild/internal/fault"
)

// maxHello is twice the largest handshake message that crypto/tls reads.
const maxHello = 128 << 10

const sshPort = 22

var noSSH = fault.Messagef("ssh cannot work with %s: use an https remote, or %s with %s",
	fault.Field("Network.Mode").Is("allowlist"), fault.Field("Network.Mode").Is("open"), fault.Field("Network.SSHAgent"))

// alertAccessDenied is a fatal TLS alert, the only way to refuse inside a tunnel.
var alertAccessDenied = []byte{21, 3, 3, 0, 2, 2, 49}

// checkHello reads a TLS ClientHello and returns the bytes that it consumed.
// Many sites share one address, and the name in the hello picks among them, so
// that name must be the one that was allowed.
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
		return nil, errors.New("the box sent nothing into the tunnel")
	case bytes.HasPrefix(seen.Bytes(), []byte("SSH-")):
		return nil, refusef("%s", noSSH)
	case hello == nil:
		return nil, refusef("the tunnel to %s did not start with a TLS hello, and tunnels carry only TLS and HTTP", t)
	case hello.ServerName == "" && t.addr.IsValid():
		return seen.Bytes(), nil // TLS has no way to name an address.
	}
	if named, err := parseHost(hello.ServerName); err != nil || named.host != t.host {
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
