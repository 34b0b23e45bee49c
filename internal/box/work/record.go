package work

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"boxbuild/internal/box/clone"
	"boxbuild/internal/box/container"
	"boxbuild/internal/box/kube"
	"boxbuild/internal/state"
	"boxbuild/internal/text"
)

const (
	// recordVersion is that of a clone in a volume.
	recordVersion = 2
	// claimVersion is that of a clone in a claim. A reader of version 2 would look for a volume, and find it gone.
	claimVersion = 3
	// maxTransfers is how many applies and syncs are remembered. Each builds on the ones before.
	maxTransfers = 100

	// VolumePrefix starts the name of each clone's volume.
	VolumePrefix = "boxbuild-clone-v1-"
	// The volume's labels are for people who list volumes. boxbuild uses only the record.
	labelRepository = "boxbuild.clone.repository"
	labelName       = "boxbuild.clone.name"
)

var format = state.Format{
	Version: claimVersion, MaxSize: 4 << 20, Indent: true,
	Repair: "restore this record of a clone, or delete it and copy the work out of its claim, or of its volume, whose name starts with " + VolumePrefix,
}

// A record is everything that the host knows about a clone. No box can write to it.
type record struct {
	Version int `json:"version"`
	// ID is random, so a reused name never gets the old clone's volumes.
	ID         string `json:"id"`
	Name       string `json:"name"`
	Repository string `json:"repository"`
	// Project distinguishes the projects that have been at that path. It is empty for the first.
	Project string `json:"project,omitempty"`
	// Engine is the address of its engine, or of its cluster's API server.
	Engine string `json:"engine"`
	// Claim is nil for a clone in a volume.
	Claim     *claimRecord `json:"claim,omitempty"`
	CreatedAt time.Time    `json:"createdAt"`
	// Origin is empty until the clone is complete, and no box gets it before then.
	clone.Origin

	// Box has the isolation settings of its last box, which are also used to read it.
	Box container.TaskBox `json:"box,omitzero"`
	// Trusted are the project's files that configure boxbuild, by their paths in the repository.
	Trusted []string `json:"trusted,omitempty"`
	// Withheld also applies to each sync.
	Withheld  Withheld         `json:"withheld,omitzero"`
	Transfers []clone.Transfer `json:"offers,omitempty"`
}

// A claimRecord says which claim holds a clone.
type claimRecord struct {
	kube.Target
	// UID tells the claim from one that was made again, or that another cluster has under its name.
	UID string `json:"uid"`
	// Sending is set until the box has been told that the clone is complete.
	Sending bool `json:"sending,omitempty"`
}

func newID() string { return strings.ToLower(rand.Text()[:16]) }

func (r *record) history() clone.History {
	return clone.History{ID: r.ID, Origin: r.Origin, Transfers: r.Transfers}
}

// recorder stores transfers in the record. It raises the version, since a reader of
// version 1 would mistake a sync for the clone's work.
func (c *Clones) recorder(r *record) clone.Recorder {
	return func(all []clone.Transfer) error {
		r.Version, r.Transfers = max(r.Version, recordVersion), all[max(0, len(all)-maxTransfers):]
		return c.save(r)
	}
}

func (r *record) volume() string { return VolumePrefix + r.ID }

// owner is used in place of a workspace's path, so that each clone has its own history, caches
// and service data. Boxes that run in parallel could not share those.
func (r *record) owner() string { return "/boxbuild/clone/" + r.ID }

func (c *Clones) dir() string { return c.engine.State.Path(state.Clones) }

func (c *Clones) file(repository, name string) string {
	return filepath.Join(c.dir(), text.ShortHash(repository+"\x00"+name)+".json")
}

// lock blocks other changes to a clone. With the name "", it blocks other applies to the repository.
func (c *Clones) lock(ctx context.Context, repository, name string) (unlock func(), err error) {
	lock := state.Lock{Path: c.file(repository, name) + ".lock"}
	if unlock, err = lock.Wait(ctx); err != nil {
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	return unlock, nil
}

var validID = regexp.MustCompile(`^[a-z0-9]{16}$`)

// read returns nil if there is no such file.
func read(file string) (*record, error) {
	var r record
	switch err := format.Read(file, &r, &r.Version); {
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil
	case err != nil:
		return nil, err
	case !validID.MatchString(r.ID) || !container.PlainName().MatchString(r.Name),
		r.Claim != nil && (r.Claim.UID == "" || kube.CheckName(r.Name) != nil):
		return nil, format.Damaged(file)
	}
	return &r, nil
}

func (c *Clones) save(r *record) error { return format.Write(c.file(r.Repository, r.Name), r) }

// records returns the records of every repository, sorted.
func (c *Clones) records() (all []*record) {
	names, _ := state.List(c.dir(), ".json")
	for _, name := range names {
		if r, err := read(filepath.Join(c.dir(), name+".json")); err != nil {
			c.engine.Warn("%v", err)
		} else if r != nil {
			all = append(all, r)
		}
	}
	slices.SortFunc(all, func(a, b *record) int {
		return cmp.Or(strings.Compare(a.Repository, b.Repository), strings.Compare(a.Name, b.Name))
	})
	return all
}

// projectAt returns the value of record.Project for the project in dir.
func (c *Clones) projectAt(dir string) (string, error) {
	owner, err := c.engine.ClaimState(dir)
	return strings.TrimPrefix(owner, dir), err
}

// adopt reconnects a moved or renamed repository with its clones.
func (c *Clones) adopt(ctx context.Context, repo *clone.Repo) error {
	for _, r := range c.records() {
		if _, err := os.Stat(r.Repository); !errors.Is(err, fs.ErrNotExist) || !repo.Knows(ctx, r.ID) {
			continue
		}
		old := c.file(r.Repository, r.Name)
		if taken, err := read(c.file(repo.Dir, r.Name)); err != nil || taken != nil && taken.ID != r.ID {
			continue
		}
		project, err := c.projectAt(repo.Dir)
		if err != nil {
			return err
		}
		r.Repository, r.Project = repo.Dir, project
		if err := c.save(r); err != nil {
			return err
		}
		_ = os.Remove(old)
	}
	return nil
}
