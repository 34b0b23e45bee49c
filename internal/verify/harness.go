package verify

import (
	"archive/tar"
	"cmp"
	"encoding/hex"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"

	"boxbuild/internal/box/contract"
	"boxbuild/internal/files"
	"boxbuild/internal/verify/listing"
	"boxbuild/pins"
)

var harnessOwner = owner{pins.KindHarness, "HARNESS_REF"}

// harnessCommit checks the tree against the pinned commit with no network: the
// image's copy of the commit object counts only if it hashes to the pinned id,
// and then names the id that the tree must hash to.
func (c *comparison) harnessCommit() {
	commit := c.box.Harness.Commit
	if commit == "" {
		return
	}
	children := map[string][]*listing.Entry{}
	var paths []string
	for p, e := range c.image {
		if files.Below(contract.Harness, p) {
			children[path.Dir(p)] = append(children[path.Dir(p)], e)
			paths = append(paths, p)
		}
	}
	object := c.image[contract.HarnessCommit]
	if object == nil {
		found := nothing
		if len(paths) > 0 {
			found = "a harness without a commit, such as the starter"
		}
		c.reportPin(harnessOwner, "commit "+commit, found)
		c.settle(paths...)
		return
	}
	c.settle(contract.HarnessCommit)
	if id := plumbing.ComputeHash(plumbing.CommitObject, object.Data).String(); id != commit {
		c.reportPin(harnessOwner, "commit "+commit, "commit "+id)
		c.settle(paths...)
		return
	}
	wanted, _, _ := strings.Cut(string(object.Data), "\n")
	found := "tree " + treeID(children, contract.Harness).String()
	if found != wanted {
		c.report(harnessOwner, contract.Harness, wanted, found)
	}
	for _, p := range paths {
		e := c.image[p]
		// git records only the execute bit, and the build gives one of two modes.
		expected := *e
		expected.UID, expected.GID, expected.Xattrs = 0, 0, ""
		if e.Mode&0o100 != 0 {
			expected.Mode = 0o755
		} else if e.Type != tar.TypeSymlink {
			expected.Mode = 0o644
		}
		if expected.Access() != e.Access() {
			c.report(harnessOwner, p, expected.Access(), e.Access())
		} else if found == wanted {
			c.pass(e)
		} else {
			// A tree id does not say which file differs, but laterLayers may find it.
			c.generated[p] = harnessOwner
		}
	}
}

// treeID hashes a folder as git does.
func treeID(children map[string][]*listing.Entry, dir string) plumbing.Hash {
	order := func(e *listing.Entry) string {
		if e.Type == tar.TypeDir {
			return e.Path + "/"
		}
		return e.Path
	}
	var object []byte
	for _, e := range slices.SortedFunc(slices.Values(children[dir]), func(a, b *listing.Entry) int { return cmp.Compare(order(a), order(b)) }) {
		mode, id := "100644", e.Blob
		switch {
		case e.Type == tar.TypeDir:
			mode, id = "40000", treeID(children, e.Path).String()
		case e.Type == tar.TypeSymlink:
			mode, id = "120000", plumbing.ComputeHash(plumbing.BlobObject, []byte(e.Link)).String()
		case e.Mode&0o100 != 0:
			mode = "100755"
		}
		raw, _ := hex.DecodeString(id)
		object = append(fmt.Appendf(object, "%s %s\x00", mode, path.Base(e.Path)), raw...)
	}
	return plumbing.ComputeHash(plumbing.TreeObject, object)
}
