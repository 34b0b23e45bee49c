// Package osv finds the known vulnerabilities of packages, in the records of
// OSV (https://osv.dev). It downloads whole archives, and so tells nobody which packages are meant.
package osv

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"boxbuild/internal/fault"
	"boxbuild/internal/fetch/web"
	"boxbuild/internal/files"
)

// ErrNoData is matched by the error for records that are missing or cannot be read.
var ErrNoData = errors.New("no vulnerability data")

// A Package is one version of a package, as OSV names it.
type Package struct {
	Ecosystem     Ecosystem
	Name, Version string
	// ListedOnly ignores ranges, for a version that has no place in its package's order.
	ListedOnly bool
}

// Source says where the records are.
type Source struct {
	// Dir is a folder of records and zips of records. If it is set, nothing else is read.
	Dir string

	Web *web.Client
	// CacheDir keeps the downloaded records.
	CacheDir string
	// Offline takes cached records of any age, and Refresh none.
	Offline, Refresh bool
	Notify           func(string)
}

// Data describes the records of one ecosystem.
type Data struct {
	Ecosystem Ecosystem `json:"ecosystem"`
	// Records leaves out the withdrawn ones.
	Records int `json:"records"`
	// Newest is the latest change to any of them. Where a folder has a zip of them, only the zips count.
	Newest time.Time `json:"newest"`
	// Fetched is zero for the records of a folder.
	Fetched time.Time `json:"fetched"`
}

// Check returns the vulnerabilities of each package that has any. It fails unless
// there are records for each of the packages' ecosystems.
func (s Source) Check(ctx context.Context, packages []Package) (map[Package][]Vulnerability, []Data, error) {
	wanted := map[Ecosystem]*selection{}
	for _, p := range packages {
		if wanted[p.Ecosystem] == nil {
			wanted[p.Ecosystem] = &selection{Data: Data{Ecosystem: p.Ecosystem}, byName: map[string][]advisory{}}
		}
		wanted[p.Ecosystem].byName[p.Ecosystem.normalize(p.Name)] = nil
	}
	var selections []*selection
	for _, ecosystem := range slices.Sorted(maps.Keys(wanted)) {
		selections = append(selections, wanted[ecosystem])
	}
	read := s.readArchives
	if s.Dir != "" {
		read = s.readFolder
	}
	if err := read(ctx, selections); err != nil {
		if ctx.Err() != nil {
			return nil, nil, ctx.Err()
		}
		return nil, nil, fault.Of(ErrNoData, "%w", err)
	}

	found, err := files.Await(ctx, func() (map[Package][]Vulnerability, error) { return match(packages, wanted), nil })
	if err != nil {
		return nil, nil, err
	}
	var data []Data
	for _, selected := range selections {
		data = append(data, selected.Data)
	}
	return found, data, nil
}

func match(packages []Package, selections map[Ecosystem]*selection) map[Package][]Vulnerability {
	found := map[Package][]Vulnerability{}
	for _, p := range packages {
		if _, done := found[p]; !done {
			found[p] = vulnerabilities(p, selections[p.Ecosystem].byName[p.Ecosystem.normalize(p.Name)])
		}
	}
	maps.DeleteFunc(found, func(_ Package, list []Vulnerability) bool { return len(list) == 0 })
	return found
}

// A selection is what an ecosystem's records say of some names.
type selection struct {
	mu sync.Mutex
	Data
	// byName has a key for each name that is wanted.
	byName map[string][]advisory
}

// count adds a record to the data's figures. A date in the future would make old data look new.
func (d *Data) count(r *record, now time.Time) {
	if !withdrawn(r.Withdrawn, now) {
		d.Records++
	}
	if modified := parseTime(r.Modified); modified.After(d.Newest) && modified.Before(now.Add(24*time.Hour)) {
		d.Newest = modified
	}
}
