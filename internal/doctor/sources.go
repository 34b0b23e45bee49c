package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"boxbuild/internal/fault"
	"boxbuild/internal/fetch"
	"boxbuild/internal/fetch/sources"
	"boxbuild/internal/fetch/web"
	"boxbuild/internal/kind/apt"
	"boxbuild/internal/kind/harness"
	"boxbuild/internal/kind/npm"
	"boxbuild/internal/kind/python/pypi"
	"boxbuild/pins"
)

const (
	networkFix = "behind a proxy set HTTPS_PROXY, and for a private CA set SSL_CERT_FILE"
	// answerLimit is above any package. No body is read.
	answerLimit = 1 << 30
)

// examineSources asks each source for one real pin, as a build would.
func examineSources(ctx context.Context, box pins.Box, harnessChoice string, offline bool) []Finding {
	found, err := sources.Find()
	if err != nil {
		return []Finding{{"sources", Failed, err.Error(), "correct that setting"}}
	}
	if offline {
		return []Finding{{"sources", Skipped, fault.NamerOf(ctx).Error(web.ErrOffline), ""}}
	}
	opts := found.WebOptions()
	opts.Attempts, opts.Stall, opts.Patience = 2, 10*time.Second, 2*time.Second
	client := web.New(opts)

	var checks []func() Finding
	for _, sample := range aptSamples(box) {
		checks = append(checks, func() Finding { return examineArchive(ctx, client, found.Apt, sample) })
	}
	checks = append(checks,
		func() Finding {
			_, err := pypi.Index{Web: client, URL: found.PyPI.URL}.Find(ctx, box.Pip)
			return indexFinding("python-index", found.PyPI, "PIP_INDEX_URL", err)
		},
		func() Finding {
			sample := box.Opencode
			if sample.Version == "" { // a team's own agent
				sample = pins.Locked().Boxes[0].Opencode
			}
			_, err := npm.Registry{Web: client, URL: found.NPM.URL}.Release(ctx, sample.Package, string(sample.Version))
			return indexFinding("npm-registry", found.NPM, "NPM_CONFIG_REGISTRY", err)
		},
		func() Finding { return examineHarness(ctx, client, harnessChoice, box.Harness) },
	)
	if len(box.Conda.Packages) > 0 {
		checks = append(checks, func() Finding { return examineConda(ctx, client, found, box.Conda) })
	}
	findings := make([]Finding, len(checks))
	var running sync.WaitGroup
	for i, check := range checks {
		running.Go(func() { findings[i] = check() })
	}
	running.Wait()
	return findings
}

// aptSamples returns the smallest .deb of each archive, or for a box whose .debs
// are not locked, the index that they will come from.
func aptSamples(box pins.Box) []pins.Deb {
	if archive, suite, known := apt.MainSuite(box.Release); known && len(box.Debs) == 0 {
		return []pins.Deb{{Archive: archive, Snapshot: box.Snapshot, Path: "dists/" + suite + "/InRelease"}}
	}
	debs := slices.SortedFunc(slices.Values(box.Debs), func(a, b pins.Deb) int {
		return cmp.Or(cmp.Compare(a.Archive, b.Archive), cmp.Compare(a.Size, b.Size))
	})
	return slices.CompactFunc(debs, func(a, b pins.Deb) bool { return a.Archive == b.Archive })
}

func examineArchive(ctx context.Context, client *web.Client, where sources.Apt, sample pins.Deb) Finding {
	name, setting := "apt-"+string(sample.Archive), sources.MirrorSetting(sample.Archive)
	fix := "set " + setting + " to a mirror that you can reach; " + networkFix
	var tried []string
	for _, root := range where.Roots(sample.Archive, sample.Snapshot) {
		err := reach(ctx, client, web.Join(root, sample.Path))
		switch {
		case err == nil && len(tried) > 0:
			return Finding{name, Warning, web.Redact(root) + " works, but these failed first: " + strings.Join(tried, "; "), fix}
		case err == nil && root == where.Snapshot(sample.Archive, sample.Snapshot):
			return Finding{name, OK, web.Redact(root) + " (it throttles; a mirror in " + setting + " is faster)", ""}
		case err == nil:
			return Finding{name, OK, web.Redact(root), ""}
		case errors.Is(err, web.ErrNotFound):
			fix = fault.NamerOf(ctx).Sprintf("check %s; if the mirror has dropped the pinned version and no snapshot archive can be reached, build with %s",
				setting, fault.Field("Choice.Fallback"))
		}
		tried = append(tried, err.Error())
	}
	return Finding{name, Failed, cmp.Or(strings.Join(tried, "; "), "no mirror is set, and the snapshot archive is off"), fix}
}

func examineConda(ctx context.Context, client *web.Client, found sources.Sources, locked pins.Conda) Finding {
	channel, err := found.Conda()
	channel.URL = cmp.Or(channel.URL, locked.Channel)
	if err == nil {
		err = reach(ctx, client, web.Join(channel.URL, locked.Packages[0].File))
	}
	return indexFinding("conda-channel", channel, sources.CondaSetting, err)
}

func indexFinding(name string, index sources.Index, setting string, err error) Finding {
	from := ""
	if index.From != "" {
		from = " (from " + index.From + ")"
	}
	switch {
	case errors.Is(err, web.ErrNotFound):
		return Finding{name, Failed, err.Error() + from, "set " + setting + " to an index that has the pinned versions"}
	case err != nil:
		return Finding{name, Failed, err.Error() + from, "set " + setting + " to an index that you can reach; " + networkFix}
	}
	return Finding{name, OK, web.Redact(index.URL) + from, ""}
}

// examineHarness fetches the commit, since a server may list its branches and
// still refuse that. It uses the choice, which has the login that a pin lacks.
func examineHarness(ctx context.Context, client *web.Client, choice string, pin pins.Harness) Finding {
	const name = "harness"
	if pin.Repository == "" {
		return Finding{name, OK, fmt.Sprintf("%s, which needs no network", pin.Kind), ""}
	}
	source, err := harness.Select(choice, pin, func(repository, ref string) (string, error) {
		return harness.Resolve(ctx, client, repository, ref)
	})
	if err == nil {
		err = source.Reach(ctx, client)
	}
	namer := fault.NamerOf(ctx)
	if refusal, ok := errors.AsType[*fetch.InputError](err); ok {
		return Finding{name, Failed, namer.Error(errors.Join(refusal.Tried...)), namer.Sprintf("%s %s", refusal.Fix, harness.UseStarter)}
	} else if err != nil {
		return Finding{name, Failed, namer.Error(err), "set BOXBUILD_HARNESS=starter to use the built-in one; " + networkFix}
	}
	return Finding{name, OK, source.Pin.Repository, ""}
}

func reach(ctx context.Context, client *web.Client, address string) error {
	return client.Do(ctx, web.Request{URL: address, Limit: answerLimit}, func(*web.Response) error { return nil })
}
