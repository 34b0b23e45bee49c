package apt

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"boxbuild/internal/fetch/sources"
	"boxbuild/internal/fetch/web"
	"boxbuild/pins"
)

// TimeLayout is how the snapshot archives spell a time.
const TimeLayout = "20060102T150405Z"

// snapshotLag is added to the date of a live index to get a time at which the
// snapshot archive holds its files. That archive copies a mirror only every few
// hours, so the date itself is too early. A replaced file stays in the pool for
// a day or more, so this is not too late. Unlike the time of day, it also gives
// everyone who relocks from one index the same lock.
const snapshotLag = 24 * time.Hour

// Options say which index to load, and from where.
type Options struct {
	// Box is the name of a box, which stands for its distribution.
	Box      string
	Platform pins.Platform
	// Snapshot is a time such as "20261201T000000Z" at which to read the
	// snapshot archive. When it is empty, the mirrors are read as they are now.
	Snapshot string
	// Components are read besides the usual ones, where the distribution has them.
	Components []string

	Sources sources.Sources
	// Web defaults to a client for Sources. If it is offline, a snapshot that
	// was read before still loads.
	Web *web.Client
	// CacheDir is boxbuild's cache folder. When it is empty nothing is kept.
	CacheDir string
	// Keyring is a file of keys to trust in place of the distribution's. It
	// defaults to KeyringSetting.
	Keyring string
}

// Load reads all suites of a box's distribution, and checks each against the
// keyring. No suite is optional: a lock without the security suite is wrong.
func Load(ctx context.Context, opts Options) (*Index, error) {
	dist, ok := distributions[opts.Box]
	if !ok {
		return nil, fmt.Errorf("no apt archive is known for the box %q", opts.Box)
	}
	dist.components = slices.Concat(dist.components, dist.among(opts.Components))
	l := &loader{Options: opts, dist: dist, arch: architectures[opts.Platform], at: time.Now().UTC()}
	if l.arch == "" {
		return nil, fmt.Errorf("no apt architecture is known for the platform %q", opts.Platform)
	}
	var err error
	if opts.Snapshot != "" {
		if l.at, err = time.Parse(TimeLayout, opts.Snapshot); err != nil {
			return nil, fmt.Errorf("the snapshot time %q is not of the form 20261201T000000Z", opts.Snapshot)
		}
		// The archives would answer with their latest state, which changes. An
		// hour's grace is for a clock that is behind.
		if time.Until(l.at) > time.Hour {
			return nil, fmt.Errorf("the snapshot time %s is in the future, so its packages may still change: choose an earlier one, or check this machine's clock", opts.Snapshot)
		}
	}
	if l.keys, err = loadKeyring(cmp.Or(opts.Keyring, os.Getenv(KeyringSetting)), dist.keyring); err != nil {
		return nil, err
	}
	if l.Web == nil {
		l.Web = opts.Sources.Client()
	}

	lists := make([][]*pkg, len(dist.suites))
	errs := make([]error, len(dist.suites))
	var wg sync.WaitGroup
	for i, s := range dist.suites {
		wg.Go(func() { lists[i], errs[i] = l.suite(ctx, s) })
	}
	wg.Wait()
	// The suites usually fail in the same way, and one message is enough.
	if err := cmp.Or(errs...); err != nil {
		return nil, err
	}
	return newIndex(dist.title, l.arch, lists...), nil
}

// suite reads one suite from the first root that has it. A root whose index is
// refused ends the search: going on to the next would hide the fault.
func (l *loader) suite(ctx context.Context, s suite) ([]*pkg, error) {
	roots := l.Sources.Apt.Roots(s.archive, l.at.Format(TimeLayout))
	advice := "set " + sources.MirrorSetting(s.archive) + " to a mirror that can be reached"
	if l.Snapshot != "" {
		roots = slices.DeleteFunc([]string{l.Sources.Apt.Snapshot(s.archive, l.Snapshot)}, func(root string) bool { return root == "" })
		advice = "set BOXBUILD_APT_SNAPSHOT to a snapshot archive that can be reached"
	}
	if len(roots) == 0 {
		return nil, fmt.Errorf("no source is configured for the index of %s: %s", s.name, advice)
	}
	var tried []error
	for _, root := range roots {
		packages, err := l.suiteAt(ctx, s, web.Join(root, "dists/"+s.name))
		if err == nil {
			return packages, nil
		}
		if !errors.Is(err, web.ErrNotFound) && !errors.Is(err, web.ErrUnreachable) {
			return nil, err
		}
		tried = append(tried, err)
	}
	return nil, fmt.Errorf("cannot read the index of %s: %s. Tried:\n%w", s.name, advice, errors.Join(tried...))
}
