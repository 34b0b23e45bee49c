package osv

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"runtime"
	"strings"
	"sync/atomic"

	"github.com/klauspost/compress/zip"
	"golang.org/x/sync/errgroup"

	"boxbuild/internal/files"
	"boxbuild/internal/text"
)

// The limits of the data. OSV's largest archive has under a gigabyte, and its longest list of files about 20 MB.
const (
	maxArchive  = 8 << 30
	maxListing  = 128 << 20
	maxUnpacked = 128 << 30
	maxRecord   = 64 << 20
	// maxItems bounds the values in a record, maxEvents the bounds of its ranges for one package, and maxVersion their length.
	maxItems   = 3_000_000
	maxEvents  = 2000
	maxVersion = 256
	// maxReaders bounds the records that are in memory at once.
	maxReaders = 4
)

// isRecord leaves out hidden files, such as the copies of attributes that macOS packs.
func isRecord(name string) bool {
	return strings.EqualFold(path.Ext(name), ".json") && !strings.HasPrefix(path.Base(name), ".")
}

// otherForm matches the names of files that hold records, but not one in JSON.
var otherForm = text.Regexp(`^[A-Z]+-[\w.:-]*\d[\w.:-]*\.ya?ml$|^[^.].*\.(jsonl|ndjson|json\.(gz|zst|xz|bz2))$`)

// checkForm refuses such a file, since to skip it would hide its findings.
func checkForm(name string) error {
	if !isRecord(name) && otherForm().MatchString(path.Base(name)) {
		return fmt.Errorf("%.300q is in a format that is not read: convert it to one JSON file for each record, or remove it", name)
	}
	return nil
}

// readZip calls visit for each record of an archive, from several goroutines.
func readZip(ctx context.Context, file *os.File, visit func(*record) error) error {
	info, err := file.Stat()
	if err != nil {
		return err
	} else if info.Size() > maxArchive {
		return fmt.Errorf("it is %w", files.TooLarge(maxArchive))
	}
	listing := &budget{ReaderAt: file, left: maxListing}
	archive, err := zip.NewReader(listing, info.Size())
	if errors.Is(err, files.ErrTooLarge) {
		return fmt.Errorf("its list of files is %w", err)
	} else if err != nil {
		return err
	}
	listing.lifted = true

	var unpacked uint64
	for _, member := range archive.File {
		if err := checkForm(member.Name); err != nil {
			return err
		}
		switch unpacked += min(member.UncompressedSize64, maxUnpacked+1); {
		case isZip(member.Name):
			return fmt.Errorf("%.200q is a zip in a zip, which is not read: unpack the outer one", member.Name)
		case isRecord(member.Name) && member.UncompressedSize64 > maxRecord:
			return fmt.Errorf("%.200q is %w", member.Name, files.TooLarge(maxRecord))
		case unpacked > maxUnpacked:
			return fmt.Errorf("its content is %w", files.TooLarge(maxUnpacked))
		}
	}
	return inParallel(ctx, len(archive.File), func(i int, buffer *bytes.Buffer) error {
		member := archive.File[i]
		if !isRecord(member.Name) {
			return nil
		}
		content, err := member.Open()
		if err == nil {
			defer func() { _ = content.Close() }()
			err = readRecord(content, buffer, visit)
		}
		if err != nil {
			return fmt.Errorf("%.200q: %w", member.Name, err)
		}
		return nil
	})
}

func isZip(name string) bool {
	return strings.EqualFold(path.Ext(name), ".zip") && !strings.HasPrefix(path.Base(name), ".")
}

func readRecord(from io.Reader, buffer *bytes.Buffer, visit func(*record) error) error {
	buffer.Reset()
	if _, err := buffer.ReadFrom(files.Limit(from, maxRecord)); err != nil {
		return err
	}
	r, err := parseRecord(buffer.Bytes())
	if err != nil {
		// Converting each of OSV's own would take longer than parsing it.
		converted, textErr := files.Text(buffer.Bytes())
		if textErr != nil {
			return fmt.Errorf("it %w", textErr)
		}
		if r, err = parseRecord([]byte(converted)); err != nil {
			return fmt.Errorf("it is not an OSV record: %.300s", err)
		}
	}
	if r.ID == "" {
		return nil
	}
	return visit(r)
}

// inParallel calls do for 0 to n-1, with a buffer that no other call is using.
func inParallel(ctx context.Context, n int, do func(i int, buffer *bytes.Buffer) error) error {
	group, ctx := errgroup.WithContext(ctx)
	var next atomic.Int64
	for range min(maxReaders, runtime.GOMAXPROCS(0)) {
		group.Go(func() error {
			var buffer bytes.Buffer
			for i := int(next.Add(1)) - 1; i < n && ctx.Err() == nil; i = int(next.Add(1)) - 1 {
				if err := do(i, &buffer); err != nil {
					return err
				}
			}
			return ctx.Err()
		})
	}
	return group.Wait()
}

// A budget bounds what is read of an archive's list of files, all of which stays in memory.
type budget struct {
	io.ReaderAt
	left   int64
	lifted bool
}

func (b *budget) ReadAt(p []byte, offset int64) (int, error) {
	if !b.lifted {
		if b.left -= int64(len(p)); b.left < 0 {
			return 0, files.TooLarge(maxListing)
		}
	}
	return b.ReaderAt.ReadAt(p, offset)
}
