package build

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"boxbuild/internal/box/contract"
	"boxbuild/internal/fault"
	"boxbuild/internal/kind"
	"boxbuild/internal/kind/all"
	"boxbuild/internal/kind/python"
	"boxbuild/internal/osv"
	"boxbuild/pins"
)

// ErrNoData is matched by the error of an audit that lacks vulnerability records for some of a box.
var ErrNoData = osv.ErrNoData

// AuditOptions say what to audit, against which records, and what fails.
type AuditOptions struct {
	// Choice picks the box, as for [Client.Select]. With no Platform, that is this machine's.
	Choice
	// Platforms replaces the Choice's, to audit several at once. Of those, one for which the
	// box cannot be built is left out, and the pin that it lacks is reported as unchecked.
	Platforms []pins.Platform

	// DB is a folder of OSV's JSON records, or of zips of them. Without it, OSV's archives are
	// downloaded when the cache's are over 12 hours old, or from the mirror in BOXBUILD_OSV_URL.
	DB string
	// Refresh downloads them however new the cache's are.
	Refresh bool

	// FailOn is the least severity at which a finding with a fix fails. The default is [High].
	// An [Unrated] one always counts.
	FailOn     Severity
	Exceptions []Exception
}

// An Exception keeps a finding from failing an audit. None applies to a malicious package.
type Exception struct {
	// ID is the finding's, or one of its aliases.
	ID string `json:"id"`
	// Package, if set, limits it to the package or the pin of that name.
	Package string `json:"package,omitempty"`
	Reason  string `json:"reason"`
	// Until is the last day on which it holds, in UTC, such as "2027-03-31".
	Until string `json:"until"`
}

// Audit matches a lock against OSV's records of known vulnerabilities. It needs no image and
// no engine, and sends OSV no package's name. Findings go in the report, and are not an error.
func (c *Client) Audit(ctx context.Context, l pins.Lock, opts AuditOptions) (*AuditReport, error) {
	opts.FailOn = cmp.Or(opts.FailOn, High)
	if err := opts.validate(c.opts.Offline); err != nil {
		return nil, err
	}
	if len(opts.Platforms) == 0 {
		opts.Platforms = []pins.Platform{cmp.Or(opts.Platform, pins.Platform("linux/"+runtime.GOARCH))}
	}
	env, err := c.indexes()
	if err != nil {
		return nil, err
	}
	platforms, subjects := buildable(l, opts)
	report := &AuditReport{Version: 1, Platforms: platforms, FailOn: opts.FailOn}
	for _, platform := range platforms {
		choice := opts.Choice
		choice.Platform = platform
		box, err := c.Select(ctx, l, choice)
		if err != nil {
			return nil, err
		}
		more, err := identify(ctx, env, l, box)
		if err != nil {
			return nil, err
		}
		report.Box, subjects = box.Pins.Name, append(subjects, more...)
	}

	var packages []osv.Package
	for _, s := range subjects {
		if s.Unchecked == "" {
			packages = append(packages, s.Package)
		}
	}
	source := osv.Source{
		Dir: opts.DB, Refresh: opts.Refresh, Offline: c.opts.Offline,
		Web: env.Fetcher.Web(), CacheDir: filepath.Dir(env.Fetcher.Dir()), Notify: c.opts.Notify,
	}
	found, data, err := source.Check(ctx, packages)
	if err != nil {
		return nil, err
	}
	for _, d := range data {
		report.Data = append(report.Data, AuditData{string(d.Ecosystem), d.Records, d.Newest, d.Fetched})
	}
	exceptions := report.expire(opts.Exceptions, time.Now().UTC().Format(time.DateOnly))
	report.list(subjects, found, exceptions)
	report.judge(exceptions)
	return report, nil
}

func (o AuditOptions) validate(offline bool) error {
	if !slices.Contains(failLevels, o.FailOn) {
		return kind.Invalidf("%s takes low, medium, high or critical, not %.40q", fault.Field("AuditOptions.FailOn"), string(o.FailOn))
	}
	if o.Refresh && (offline || o.DB != "") {
		return kind.Invalidf("%s downloads the records, so it goes with neither %s nor %s",
			fault.Field("AuditOptions.Refresh"), fault.Field("Options.Offline"), fault.Field("AuditOptions.DB"))
	}
	for _, e := range o.Exceptions {
		if err := e.Validate(); err != nil {
			return kind.Invalidf("%w", err)
		}
	}
	return nil
}

// A subject is a kind's, with what only the whole box tells.
type subject struct {
	kind.Subject
	via []string
	// chosen marks an agent that the Choice put in place of the locked one.
	chosen bool
}

// buildable returns the platforms that have a box, and the pins that the others lack. If none
// has one, it returns all, so that selecting the first says why.
func buildable(l pins.Lock, opts AuditOptions) (platforms []pins.Platform, lacking []subject) {
	for _, platform := range opts.Platforms {
		box, _ := l.Box(opts.Box, platform)
		if len(box.Gaps) == 0 {
			platforms = append(platforms, platform)
		}
		for _, gap := range box.Gaps {
			k, name, _ := strings.Cut(gap.Pin, ":")
			reason := fmt.Sprintf("not available for %s, so there is no box to audit there", platform)
			lacking = append(lacking, subject{Subject: kind.Subject{Artifact: pins.Artifact{Kind: pins.Kind(k), Name: name}, Unchecked: reason}})
		}
	}
	if platforms == nil {
		return opts.Platforms, nil
	}
	return platforms, lacking
}

func identify(ctx context.Context, env kind.Env, l pins.Lock, box *Box) (subjects []subject, _ error) {
	locked, err := l.Box(box.Pins.Name, box.Pins.Platform)
	if err != nil {
		return nil, err
	}
	artifacts := box.Pins.Artifacts()
	for _, k := range all.Kinds {
		own := slices.DeleteFunc(slices.Clone(artifacts), func(a pins.Artifact) bool { return a.Kind != k.Name })
		found, err := k.Identify(ctx, env, l.Declaration, box.Pins, own)
		if err != nil {
			return nil, err
		}
		chains := chainsTo(found)
		for _, s := range found {
			subjects = append(subjects, subject{s, chains[s.ID], k.Name == pins.KindAgent && box.Pins.Opencode != locked.Opencode})
		}
	}
	for _, file := range box.recipe.Own {
		if file.Path == contract.PoetryPins {
			for _, s := range python.Frozen("Poetry, for setup.sh", file.Data) {
				subjects = append(subjects, subject{Subject: s})
			}
		}
	}
	return subjects, nil
}

// chainsTo returns, by ID, the names along a shortest way from a direct dependency to each other one.
func chainsTo(subjects []kind.Subject) map[string][]string {
	byID, chains := map[string]kind.Subject{}, map[string][]string{}
	var queue []kind.Subject
	for _, s := range subjects {
		byID[s.ID] = s
		if s.Direct {
			chains[s.ID], queue = nil, append(queue, s)
		}
	}
	for ; len(queue) > 0; queue = queue[1:] {
		from := queue[0]
		for _, id := range from.Requires {
			if _, reached := chains[id]; !reached {
				chains[id], queue = append(slices.Clone(chains[from.ID]), from.Name), append(queue, byID[id])
			}
		}
	}
	return chains
}
