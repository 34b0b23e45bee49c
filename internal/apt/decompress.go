package apt

import (
	"bufio"
	"compress/bzip2"
	"fmt"
	"io"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/xi2/xz"
)

// maxWindow bounds the memory that a stream may ask for. xz -9 takes 64 MiB.
const maxWindow = 128 << 20

// decompress unpacks an index or a member of a .deb by its name's extension.
func decompress(ext string, r io.Reader) (io.ReadCloser, error) {
	switch ext {
	case "", ".tar":
		return io.NopCloser(r), nil
	case ".gz":
		return gzip.NewReader(r)
	case ".xz":
		z, err := xz.NewReader(r, maxWindow)
		return io.NopCloser(z), err
	case ".zst":
		z, err := zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindow))
		if err != nil {
			return nil, err
		}
		return z.IOReadCloser(), nil
	case ".bz2":
		return io.NopCloser(bzip2.NewReader(bufio.NewReader(r))), nil
	}
	return nil, fmt.Errorf("unknown compression %.20q", ext)
}
