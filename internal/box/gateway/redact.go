package gateway

// This file keeps a server that quotes a credential from showing it to the box.

import (
	"bufio"
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/textproto"
	"net/url"
	"slices"
	"strings"
)

// minSecret is the shortest key or password that is searched for. A shorter one is a dummy
// for a local server, and would match ordinary text.
const minSecret = 12

func replaceSecret(s, secret, with string) string {
	if len(secret) < minSecret {
		return s
	}
	return strings.ReplaceAll(s, secret, with)
}

// spellingsOf returns a value as it is, and as an address and JSON would quote it.
func spellingsOf(value string) []string {
	quoted, _ := json.Marshal(value) // A string always encodes.
	inJSON := string(quoted[1 : len(quoted)-1])
	all := []string{value, url.QueryEscape(value), inJSON, strings.ReplaceAll(inJSON, "/", `\/`)}
	slices.Sort(all)
	return slices.Compact(all)
}

// spellingsOfLogin is spellingsOf for the secret parts of an Authorization header.
func spellingsOfLogin(authorization string) (all []string) {
	parts := []string{authorization[strings.Index(authorization, " ")+1:]}
	if _, login, isBasic := decodeBasic(authorization); isBasic {
		user, password, _ := strings.Cut(login, ":")
		if password == "" {
			password = user // A token often stands there.
		}
		// A registry that writes an .npmrc for its caller encodes the password by itself.
		parts = append(parts, password, base64.StdEncoding.EncodeToString([]byte(password)))
	}
	for _, part := range parts {
		if len(part) >= minSecret {
			all = append(all, spellingsOf(part)...)
		}
	}
	return all
}

// redacting overwrites secrets in replies with as many asterisks.
type redacting struct {
	via     http.RoundTripper
	secrets []string
	// archive says that the request is for a registry's compressed file.
	archive bool
}

func (r redacting) RoundTrip(req *http.Request) (*http.Response, error) {
	req = req.Clone(httptrace.WithClientTrace(req.Context(), &httptrace.ClientTrace{
		Got1xxResponse: func(_ int, header textproto.MIMEHeader) error {
			r.header(http.Header(header))
			return nil
		},
	}))
	// Each of these would let a reply pass that cannot be searched.
	req.Header.Del("Range")
	req.Header.Del("Sec-Websocket-Extensions")
	if !isWebSocket(req) {
		req.Header.Del("Upgrade")
		req.Header.Del("Connection")
	}
	resp, err := r.via.RoundTrip(req)
	if err != nil {
		if clean := r.text(err.Error()); clean != err.Error() {
			return nil, errors.New(clean)
		}
		return nil, err
	}
	r.header(resp.Header)
	resp.Header.Del("Accept-Ranges")
	if conn, upgraded := resp.Body.(io.ReadWriteCloser); upgraded && resp.StatusCode == http.StatusSwitchingProtocols {
		resp.Body = &redactedFrames{ReadWriteCloser: conn, in: bufio.NewReader(conn), secrets: r.secrets}
		return resp, nil
	}
	// Some servers call an archive's own compression an encoding. Its checksum is of the bytes as they are.
	if !r.archive || resp.StatusCode != http.StatusOK {
		if err := decompress(resp); err != nil {
			_ = resp.Body.Close()
			return nil, err
		}
	}
	body := newRedactor(resp.Body, r.secrets...)
	body.atEnd = func() { r.header(resp.Trailer) }
	resp.Body = body
	return resp, nil
}

func (r redacting) text(s string) string {
	for _, secret := range r.secrets {
		if strings.Contains(s, secret) {
			s = strings.ReplaceAll(s, secret, strings.Repeat("*", len(secret)))
		}
	}
	return s
}

func (r redacting) header(header http.Header) {
	for name, values := range header {
		for i := range values {
			values[i] = r.text(values[i])
		}
		if slices.ContainsFunc(r.secrets, func(secret string) bool { return strings.Contains(strings.ToLower(name), strings.ToLower(secret)) }) {
			delete(header, name)
		}
	}
}

// redactor overwrites secrets in a stream. It holds back only a suffix that could be
// the start of one. A server-sent event ends in a newline, so none is delayed.
type redactor struct {
	io.ReadCloser
	secrets [][]byte
	// atEnd, if set, is called once the trailers have arrived.
	atEnd func()

	// buffer has ready and then held at its start.
	buffer, ready, held []byte
	err                 error
}

func newRedactor(body io.ReadCloser, secrets ...string) *redactor {
	r := &redactor{ReadCloser: body}
	for _, secret := range secrets {
		r.secrets = append(r.secrets, []byte(secret))
	}
	return r
}

func (r *redactor) Read(p []byte) (int, error) {
	for len(r.ready) == 0 && len(p) > 0 {
		if r.err != nil {
			return 0, r.err
		}
		var n int
		n, r.err = r.ReadCloser.Read(p)
		r.buffer = append(append(r.buffer[:0], r.held...), p[:n]...)
		end := len(r.buffer)
		if hold := r.overwrite(r.buffer); r.err == nil {
			end -= hold
		} else if r.atEnd != nil {
			r.atEnd()
		}
		r.ready, r.held = r.buffer[:end], r.buffer[end:]
	}
	n := copy(p, r.ready)
	r.ready = r.ready[n:]
	return n, nil
}

// overwrite returns the length of the longest suffix of data that starts a secret.
func (r *redactor) overwrite(data []byte) (hold int) {
	for _, secret := range r.secrets {
		for rest := data; ; {
			i := bytes.Index(rest, secret)
			if i < 0 {
				break
			}
			copy(rest[i:], bytes.Repeat([]byte("*"), len(secret)))
			rest = rest[i+len(secret):]
		}
	}
	for _, secret := range r.secrets {
		for n := min(len(data), len(secret)-1); n > hold; n-- {
			if bytes.HasSuffix(data, secret[:n]) {
				hold = n
			}
		}
	}
	return hold
}

// redactedFrames redacts each WebSocket frame from a server by itself, so that none waits for the next.
type redactedFrames struct {
	io.ReadWriteCloser
	in      *bufio.Reader
	secrets []string
	frame   io.Reader
}

func (f *redactedFrames) Read(p []byte) (int, error) {
	for {
		if f.frame != nil {
			if n, err := f.frame.Read(p); err != io.EOF {
				return n, err
			}
		}
		size, err := f.nextSize()
		if err != nil {
			return 0, err
		}
		f.frame = newRedactor(io.NopCloser(io.LimitReader(f.in, size)), f.secrets...)
	}
}

// nextSize is that of the next frame with its header, by RFC 6455. A server masks none.
func (f *redactedFrames) nextSize() (int64, error) {
	header, err := f.in.Peek(2)
	if err != nil {
		return 0, err
	}
	size := int64(header[1] & 0x7f)
	extra := map[int64]int{126: 2, 127: 8}[size]
	if header, err = f.in.Peek(2 + extra); err != nil {
		return 0, err
	}
	if extra > 0 {
		size = int64(binary.BigEndian.Uint64(append(make([]byte, 8-extra), header[2:]...)) & (1<<62 - 1))
	}
	return int64(len(header)) + size, nil
}
