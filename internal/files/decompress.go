package files

import (
	"bufio"
	"bytes"
	"context"
	"io"

	"github.com/klauspost/compress/zstd"
	"github.com/mholt/archives"
)

// maxWindow bounds the memory that a zstd stream may ask for. The xz reader's
// own bound is 64 MiB, which is what xz -9 takes.
const maxWindow = 128 << 20

// compressions leaves out the library's other formats. Its Identify would try
// them all, and guesses at brotli, which has no magic number.
var compressions = []archives.Compression{
	archives.Gz{}, archives.Xz{}, archives.Bz2{},
	archives.Zstd{DecoderOptions: []zstd.DOption{zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindow)}},
}

// Decompress reads a stream of gzip, xz, bzip2 or zstd, and passes any other through.
// The caller bounds what it reads from the result. Closing that leaves r open.
func Decompress(r io.Reader) (io.ReadCloser, error) {
	buffered := bufio.NewReaderSize(r, 64<<10)
	head, err := buffered.Peek(16)
	if err != nil && err != io.EOF {
		return nil, err
	}
	for _, format := range compressions {
		if match, _ := format.Match(context.Background(), "", bytes.NewReader(head)); match.ByStream {
			return format.OpenReader(buffered)
		}
	}
	return io.NopCloser(buffered), nil
}
