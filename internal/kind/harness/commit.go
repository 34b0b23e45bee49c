package harness

import (
	"fmt"
	"io"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/object"
	"github.com/go-git/go-git/v5/plumbing/storer"

	"boxbuild/internal/fault"
)

// readCommit takes a commit's tree out of fetched objects. No filter and no
// attribute applies: the bytes are the commit's own.
func readCommit(objects storer.EncodedObjectStorer, id string) (*tree, error) {
	raw, err := objects.EncodedObject(plumbing.CommitObject, plumbing.NewHash(id))
	if err != nil {
		return nil, err
	}
	commit, err := object.DecodeCommit(objects, raw)
	if err != nil {
		return nil, err
	}
	t := &tree{}
	err = withContent(raw, func(r io.Reader) (err error) {
		t.commit, err = io.ReadAll(r)
		return err
	})
	if err != nil {
		return nil, err
	}
	return t, t.addGitTree(objects, commit.TreeHash, "")
}

func (t *tree) addGitTree(objects storer.EncodedObjectStorer, id plumbing.Hash, prefix string) error {
	listing, err := object.GetTree(objects, id)
	if err != nil {
		return fmt.Errorf("folder %q: %w", prefix, err)
	}
	for _, e := range listing.Entries {
		name := prefix + e.Name
		switch {
		case strings.Contains(e.Name, "/"):
			err = fmt.Errorf("%.200q is not a valid path in a harness", name)
		case e.Mode == filemode.Submodule:
			err = fault.Errorf("%q is a submodule, whose files are not in the commit; "+
				"clone the harness with its submodules, and pass that folder to %s", name, setting)
		case e.Mode == filemode.Dir:
			if err = t.add(name, e.Mode, nil); err == nil {
				err = t.addGitTree(objects, e.Hash, name+"/")
			}
		default:
			var blob plumbing.EncodedObject
			if blob, err = objects.EncodedObject(plumbing.BlobObject, e.Hash); err != nil {
				return fmt.Errorf("file %q: %w", name, err)
			}
			err = withContent(blob, func(r io.Reader) error { return t.add(name, e.Mode, r) })
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func withContent(o plumbing.EncodedObject, read func(io.Reader) error) error {
	r, err := o.Reader()
	if err != nil {
		return err
	}
	defer func() { _ = r.Close() }()
	return read(r)
}
