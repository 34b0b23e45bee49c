package apt

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/ProtonMail/go-crypto/openpgp"

	"boxbuild/internal/fetch/web"
	"boxbuild/internal/files"
)

// Limits of one Packages index. Debian 13's is 13 MB, and 57 MB unpacked.
const (
	maxIndexPacked   = 256 << 20
	maxIndexUnpacked = 1 << 30
)

// indexFormats is in the order of preference. gzip is a third larger than xz,
// and unpacks several times as fast.
var indexFormats = []string{".gz", ".zst", ".xz", ".bz2", ""}

// A loader holds what all suites of one Load share.
type loader struct {
	Options
	dist distribution
	arch string
	keys openpgp.EntityList
	// at is the time as of which an index must be valid.
	at time.Time
}

// suiteAt reads a suite from the folder that holds its InRelease.
func (l *loader) suiteAt(ctx context.Context, s suite, dir string) ([]*pkg, error) {
	r, err := l.release(ctx, s, dir)
	if err != nil {
		return nil, err
	}
	from := &origin{archive: s.archive, snapshot: l.Snapshot, security: s.security}
	if from.snapshot == "" {
		from.snapshot = r.date.Add(snapshotLag).Format(TimeLayout)
	}
	var all []*pkg
	for _, component := range l.dist.components {
		name, data, err := l.packages(ctx, s, dir, r, component+"/binary-"+l.arch)
		if err != nil {
			return nil, err
		}
		packages, err := unpackIndex(data, from)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", web.Redact(web.Join(dir, name)), err)
		}
		all = append(all, packages...)
	}
	return all, nil
}

// release fetches and checks InRelease. Only a snapshot's is kept, since only
// that never changes.
func (l *loader) release(ctx context.Context, s suite, dir string) (*release, error) {
	address := web.Join(dir, "InRelease")
	var kept cacheSlot
	if l.Snapshot != "" {
		kept = l.slot(s, "InRelease")
		if r, err := openRelease(kept.read(l.Snapshot), l.keys, s.name, l.at); err == nil {
			return r, nil
		}
	}
	data, err := l.Web.Get(ctx, address, maxRelease)
	if err != nil {
		return nil, err
	}
	r, err := openRelease(data, l.keys, s.name, l.at)
	if err != nil {
		return nil, fmt.Errorf("%s: %w: %w", web.Redact(address), ErrUntrusted, err)
	}
	// A time that the archive has yet to catch up with still changes.
	if time.Since(l.at) > snapshotLag {
		kept.write(l.Snapshot, data)
	}
	return r, nil
}

// packages returns the name and the checked bytes of a folder's Packages index.
// InRelease may list formats that the archive does not hold.
func (l *loader) packages(ctx context.Context, s suite, dir string, r *release, folder string) (string, []byte, error) {
	kept := l.slot(s, folder)
	var names []string
	for _, format := range indexFormats {
		name := folder + "/Packages" + format
		if file, ok := r.files[name]; ok {
			if data := kept.read(file.sha256); file.matches(data) {
				return name, data, nil
			}
			names = append(names, name)
		}
	}
	if len(names) == 0 {
		return "", nil, fmt.Errorf("%s lists no %s/Packages with a SHA256: use a mirror that carries it",
			web.Redact(web.Join(dir, "InRelease")), folder)
	}
	var missing error
	for _, name := range names {
		file := r.files[name]
		if file.size > maxIndexPacked {
			return "", nil, fmt.Errorf("%s is over the limit of %d MiB", web.Redact(web.Join(dir, name)), maxIndexPacked>>20)
		}
		paths := []string{name}
		if r.byHash {
			// This name keeps its content while the mirror is being updated.
			paths = []string{folder + "/by-hash/SHA256/" + file.sha256, name}
		}
		for _, p := range paths {
			data, err := l.Web.Get(ctx, web.Join(dir, p), file.size+1)
			switch {
			case mayBeMissing(err):
				missing = err
			case err == nil && file.matches(data):
				kept.write(file.sha256, data)
				return name, data, nil
			case err == nil || errors.Is(err, web.ErrTooLarge):
				return "", nil, fmt.Errorf("%s: %w: it is not the file that InRelease lists; if the mirror is being updated, try again later",
					web.Redact(web.Join(dir, p)), ErrUntrusted)
			default:
				return "", nil, err
			}
		}
	}
	return "", nil, missing
}

// mayBeMissing includes 403, which is how an archive on S3 says "not found".
func mayBeMissing(err error) bool {
	failure, ok := errors.AsType[*web.Error](err)
	return errors.Is(err, web.ErrNotFound) || ok && failure.Status == http.StatusForbidden
}

func (f listedFile) matches(data []byte) bool {
	sum := sha256.Sum256(data)
	return int64(len(data)) == f.size && hex.EncodeToString(sum[:]) == f.sha256
}

func unpackIndex(data []byte, from *origin) ([]*pkg, error) {
	r, err := files.Decompress(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	defer func() { _ = r.Close() }()
	return parsePackages(files.Limit(r, maxIndexUnpacked), from)
}
