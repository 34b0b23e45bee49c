package osv

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"boxbuild/internal/fault"
	"boxbuild/internal/files"
)

// maxFiles bounds the entries of a folder, with all below it.
const maxFiles = 2_000_000

func (s Source) readFolder(ctx context.Context, selections []*selection) error {
	now := time.Now()
	visit := func(r *record) error {
		for _, selected := range selections {
			if err := selected.add(r, now); err != nil {
				return err
			}
		}
		return nil
	}
	listed := &folder{seen: map[string]bool{}}
	if err := listed.list(ctx, s.Dir); err != nil {
		return fault.Errorf("cannot read %s: %w; it takes a folder of OSV's JSON records or zips", fault.Field("AuditOptions.DB"), err)
	}
	unreadable := func(name string, err error) error {
		if err != nil {
			return fmt.Errorf("cannot read %s: %w; replace or remove that file", name, err)
		}
		return nil
	}
	for _, name := range listed.zips {
		if err := withFile(name, func(f *os.File) error { return readZip(ctx, f, visit) }); err != nil {
			return unreadable(name, err)
		}
	}
	var zipped []time.Time
	for _, selected := range selections {
		zipped = append(zipped, selected.Newest)
	}
	err := inParallel(ctx, len(listed.records), func(i int, buffer *bytes.Buffer) error {
		name := listed.records[i]
		return unreadable(name, withFile(name, func(f *os.File) error { return readRecord(f, buffer, visit) }))
	})
	if err != nil {
		return err
	}

	var missing, archives []string
	for i, selected := range selections {
		// A team's own record of yesterday must not make last year's archive look new.
		if !zipped[i].IsZero() {
			selected.Newest = zipped[i]
		}
		if selected.Records == 0 {
			missing, archives = append(missing, string(selected.Ecosystem)), append(archives, selected.Ecosystem.archive()+"/all.zip")
		}
	}
	if len(missing) > 0 {
		return fmt.Errorf("%s has no JSON records for %s, so the box's packages from there cannot be checked; add %s from %s",
			s.Dir, strings.Join(missing, " or "), strings.Join(archives, " and "), defaultURL)
	}
	return nil
}

func (s *selection) add(r *record, now time.Time) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	list, concerned, err := r.advisories(s.Ecosystem, func(name string) bool {
		_, wanted := s.byName[name]
		return wanted
	})
	if concerned {
		s.count(r, now)
	}
	for _, a := range list {
		s.byName[a.Name] = append(s.byName[a.Name], a)
	}
	return err
}

func withFile(name string, read func(*os.File) error) error {
	f, err := os.Open(name)
	if err != nil {
		return err
	}
	defer func() { _ = f.Close() }()
	return read(f)
}

// A folder is the paths of the data below one.
type folder struct {
	records, zips []string
	entries       int
	// seen has the real paths of the folders, since links are followed.
	seen map[string]bool
}

func (f *folder) list(ctx context.Context, dir string) error {
	resolved := files.RealPath(dir)
	if f.seen[resolved] {
		return nil
	}
	f.seen[resolved] = true
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	if f.entries += len(entries); f.entries > maxFiles {
		return fmt.Errorf("it is over the limit of %d files", maxFiles)
	}
	for _, entry := range entries {
		name, mode := filepath.Join(dir, entry.Name()), entry.Type()
		if strings.HasPrefix(entry.Name(), ".") {
			continue
		}
		if mode == os.ModeSymlink {
			info, err := os.Stat(name)
			if err != nil {
				return err
			}
			mode = info.Mode()
		}
		switch {
		case mode.IsDir():
			if err := f.list(ctx, name); err != nil {
				return err
			}
		case !isRecord(name) && !isZip(name):
			if err := checkForm(name); err != nil {
				return err
			}
		case !mode.IsRegular():
			return fmt.Errorf("%s %w", name, files.ErrNotRegular)
		case isZip(name):
			f.zips = append(f.zips, name)
		default:
			f.records = append(f.records, name)
		}
	}
	return ctx.Err()
}
