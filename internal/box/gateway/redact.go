package gateway

import (
	"bytes"
	"io"
	"strings"
)

// minSecret is the shortest key that is searched for. A shorter one is a dummy
// for a local server, and would match ordinary text.
const minSecret = 12

func replaceSecret(s, secret, with string) string {
	if len(secret) < minSecret {
		return s
	}
	return strings.ReplaceAll(s, secret, with)
}

// redactor overwrites a secret in a stream with as many asterisks. It holds
// back only a suffix that could be the start of the secret. A server-sent
// event ends in a newline, so none is delayed.
type redactor struct {
	io.ReadCloser
	secret, mask []byte
	ready, held  []byte
	err          error
}

func newRedactor(body io.ReadCloser, secret string) *redactor {
	return &redactor{ReadCloser: body, secret: []byte(secret), mask: bytes.Repeat([]byte("*"), len(secret))}
}

func (r *redactor) Read(p []byte) (int, error) {
	for len(r.ready) == 0 && len(p) > 0 {
		if r.err != nil {
			return 0, r.err
		}
		var n int
		n, r.err = r.ReadCloser.Read(p)
		data := bytes.ReplaceAll(append(r.held, p[:n]...), r.secret, r.mask)
		hold := 0
		if r.err == nil {
			for hold = min(len(data), len(r.secret)-1); !bytes.HasSuffix(data, r.secret[:hold]); {
				hold--
			}
		}
		r.ready, r.held = data[:len(data)-hold], data[len(data)-hold:]
	}
	n := copy(p, r.ready)
	r.ready = r.ready[n:]
	return n, nil
}
