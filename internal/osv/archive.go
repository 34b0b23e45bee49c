package osv

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"boxbuild/internal/fault"
	"boxbuild/internal/fetch/web"
	"boxbuild/internal/files"
	"boxbuild/internal/text"
)

const (
	// URLSetting names a mirror of OSV's archives.
	URLSetting = "BOXBUILD_OSV_URL"
	defaultURL = "https://storage.googleapis.com/osv-vulnerabilities"
	// maxAge is short enough for a daily job to get each day's records.
	maxAge      = 12 * time.Hour
	cacheFolder = "osv-v1"
)

// readArchives reads each ecosystem's index, and first makes those that are missing or old.
func (s Source) readArchives(ctx context.Context, selections []*selection) error {
	// The downloads overlap, but one archive's list of files is enough to have in memory.
	var indexing sync.Mutex
	group, ctx := errgroup.WithContext(ctx)
	for _, selected := range selections {
		group.Go(func() error {
			e := selected.Ecosystem
			address := web.Join(cmp.Or(os.Getenv(URLSetting), defaultURL), e.archive()+"/all.zip")
			// What another mirror gave says nothing about this one's age.
			origin := text.ShortHash(web.Redact(address))
			path := filepath.Join(s.CacheDir, cacheFolder, strings.ReplaceAll(string(e), ":", "-")+".zst")
			cached, err := readIndex(path, selected)
			age := time.Since(selected.Fetched)
			switch {
			case err == nil && (s.Offline || !s.Refresh && cached == origin && age >= 0 && age < maxAge):
				return nil
			case s.Offline:
				return fault.Errorf("the cache has no intact vulnerability records for %s; leave out %s once, or name a folder of OSV's archives with %s",
					e, fault.Field("Options.Offline"), fault.Field("AuditOptions.DB"))
			}
			ways := fault.Messagef("%s names a mirror, and %s a folder of its archives", URLSetting, fault.Field("AuditOptions.DB"))
			if err == nil {
				ways = fault.Messagef("%s takes the cached ones, of %s", fault.Field("Options.Offline"), selected.Fetched.Format(time.DateOnly))
			}
			s.Notify("downloading OSV's records for " + e.archive())
			err = s.download(ctx, address, filepath.Dir(path), func(archive *os.File) error {
				indexing.Lock()
				defer indexing.Unlock()
				return writeIndex(ctx, path, archive, trailer{Data{Ecosystem: e, Fetched: time.Now().UTC()}, origin})
			})
			if _, local := errors.AsType[*fs.PathError](err); local {
				return fault.Errorf("cannot keep OSV's records for %s: %w; make room, or set XDG_CACHE_HOME to a folder that you can write to; %s", e, err, ways)
			} else if err != nil {
				return fault.Errorf("cannot get OSV's records for %s: %w; %s", e, err, ways)
			}
			_, err = readIndex(path, selected)
			return err
		})
	}
	return group.Wait()
}

// download passes an archive to use as a file, since a zip is read from its end.
func (s Source) download(ctx context.Context, address, dir string, use func(*os.File) error) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	// It never gets its name, so a kill leaves nothing.
	archive, err := files.Create(filepath.Join(dir, "all.zip"), 0o600)
	if err != nil {
		return err
	}
	defer func() { _ = archive.Cleanup() }()
	err = s.Web.Do(ctx, web.Request{URL: address, Limit: maxArchive}, func(r *web.Response) error {
		size, err := io.Copy(io.NewOffsetWriter(archive, 0), r.Body)
		return cmp.Or(err, archive.Truncate(size))
	})
	if err != nil {
		return err
	}
	if err := use(archive.File); err != nil {
		return fmt.Errorf("%s: %w", web.Redact(address), err)
	}
	return nil
}
