package gateway

import (
	"compress/gzip"
	"compress/zlib"
	"errors"
	"io"
	"net/http"
	"strings"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/zstd"
)

// maxZstdWindow is HTTP's own limit, from RFC 9659.
const maxZstdWindow = 8 << 20

var decoders = map[string]func(io.Reader) (io.Reader, error){
	"gzip":    func(r io.Reader) (io.Reader, error) { return gzip.NewReader(r) },
	"deflate": func(r io.Reader) (io.Reader, error) { return zlib.NewReader(r) },
	"br":      func(r io.Reader) (io.Reader, error) { return brotli.NewReader(r), nil },
	// With no concurrency it starts no goroutine, and needs no Close.
	"zstd": func(r io.Reader) (io.Reader, error) {
		return zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow))
	},
}

// decompress decodes a reply that was compressed although the gateway did not ask for that, so that
// the reply can be searched for credentials and its tokens counted. It streams.
func decompress(resp *http.Response) error {
	encoding := strings.ToLower(strings.Join(resp.Header.Values("Content-Encoding"), ", "))
	if encoding == "" || encoding == "identity" {
		return nil
	}
	decode := decoders[encoding]
	if decode == nil {
		return errors.New("the reply has a compression that the gateway did not request and cannot decode")
	}
	resp.Body, resp.ContentLength = &decodedBody{ReadCloser: resp.Body, decode: decode}, -1
	resp.Header.Del("Content-Encoding")
	resp.Header.Del("Content-Length")
	return nil
}

// decodedBody creates its decoder on the first Read, since creating it reads from the
// body, and the reply's headers must not wait for that.
type decodedBody struct {
	io.ReadCloser
	decode  func(io.Reader) (io.Reader, error)
	decoded io.Reader
}

func (b *decodedBody) Read(p []byte) (int, error) {
	if b.decoded == nil {
		decoded, err := b.decode(b.ReadCloser)
		if err != nil {
			return 0, err
		}
		b.decoded = decoded
	}
	return b.decoded.Read(p)
}
