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
	mask    byte
	// atEnd, if set, is called once the trailers have arrived.
	atEnd func()

	// buffer has ready and then held at its start.
	buffer, ready, held []byte
	err                 error
}

func newRedactor(body io.ReadCloser, secrets ...string) *redactor {
	r := &redactor{ReadCloser: body, mask: asterisk}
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
			copy(rest[i:], bytes.Repeat([]byte{r.mask}, len(secret)))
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

// redactedFrames redacts each WebSocket message from a server by itself, so that none waits for the next.
// The end of a fragment moves to the next one, since a secret may start there. Frames are as in RFC 6455.
type redactedFrames struct {
	io.ReadWriteCloser
	in      *bufio.Reader
	secrets []string
	// frame is what the box reads next. It leaves in payload the bytes that move.
	frame, payload io.Reader
	moved          []byte
}

const (
	finalBit   = 0x80
	controlBit = 0x08
)

func (f *redactedFrames) Read(p []byte) (int, error) {
	for {
		if f.frame != nil {
			if n, err := f.frame.Read(p); err != io.EOF {
				return n, err
			}
			rest, err := io.ReadAll(f.payload)
			if err != nil {
				return 0, err
			}
			f.frame, f.moved = nil, append(f.moved, rest...)
		}
		if err := f.nextFrame(); err != nil {
			return 0, err
		}
	}
}

func (f *redactedFrames) nextFrame() error {
	kind, size, err := readFrameHeader(f.in)
	if err != nil {
		return err
	}
	payload := io.LimitReader(f.in, size)
	// A control frame may come between two fragments.
	if kind&controlBit == 0 {
		payload, size, f.moved = io.MultiReader(bytes.NewReader(f.moved), payload), size+int64(len(f.moved)), nil
	}
	if kind&(finalBit|controlBit) == 0 {
		longest := 1
		for _, secret := range f.secrets {
			longest = max(longest, len(secret))
		}
		size = max(0, size-int64(longest-1))
	}
	f.payload = newRedactor(io.NopCloser(payload), f.secrets...)
	f.frame = io.MultiReader(bytes.NewReader(frameHeader(kind, size)), io.LimitReader(f.payload, size))
	return nil
}

// readFrameHeader returns a frame's first byte, and the size of its payload. A server masks none.
func readFrameHeader(in io.Reader) (kind byte, size int64, err error) {
	var start [2]byte
	if _, err := io.ReadFull(in, start[:]); err != nil {
		return 0, 0, err
	}
	size = int64(start[1] & 0x7f)
	if extra := map[int64]int{126: 2, 127: 8}[size]; extra > 0 {
		var long [8]byte
		_, err = io.ReadFull(in, long[8-extra:])
		size = int64(binary.BigEndian.Uint64(long[:]) & (1<<62 - 1))
	}
	return start[0], size, err
}

func frameHeader(kind byte, size int64) []byte {
	switch {
	case size < 126:
		return []byte{kind, byte(size)}
	case size < 1<<16:
		return binary.BigEndian.AppendUint16([]byte{kind, 126}, uint16(size))
	}
	return binary.BigEndian.AppendUint64([]byte{kind, 127}, uint64(size))
}
