package gateway

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"io"
)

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
