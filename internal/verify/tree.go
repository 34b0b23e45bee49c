package verify

import (
	"archive/tar"
	"fmt"
	"path"
	"strings"

	"boxbuild/internal/verify/listing"
)

const (
	whiteoutPrefix = ".wh."
	opaqueMarker   = ".wh..wh..opq"
)

// A tree is the file system that layers make when they are stacked.
type tree struct {
	root *node
	held listing.Budget
}

// A node has children, if only an empty map of them, exactly if it is a folder.
type node struct {
	entry    listing.Entry
	children map[string]*node
}

func newFolder(p string) *node {
	return &node{entry: listing.Entry{Path: p, Type: tar.TypeDir, Mode: 0o755}, children: map[string]*node{}}
}

func isSlash(r rune) bool { return r == '/' }

func (t *tree) find(p string) *node {
	n := t.root
	for name := range strings.FieldsFuncSeq(p, isSlash) {
		n = n.children[name]
		if n == nil {
			break
		}
	}
	return n
}

// apply stacks a layer as the OCI image specification says.
func (t *tree) apply(layer *layer) error {
	// Whiteouts hide what is below, regardless of their position in the layer.
	for _, e := range layer.Entries {
		dir, name := path.Split(e.Path)
		if !strings.HasPrefix(name, whiteoutPrefix) {
			continue
		}
		parent, err := t.folder(dir)
		if err != nil {
			return err
		}
		if name == opaqueMarker {
			clear(parent.children)
		} else {
			delete(parent.children, strings.TrimPrefix(name, whiteoutPrefix))
		}
	}
	for _, e := range layer.Entries {
		if e.Path != "/" && !strings.HasPrefix(path.Base(e.Path), whiteoutPrefix) {
			if err := t.add(e); err != nil {
				return err
			}
		}
	}
	return nil
}

func (t *tree) add(e listing.Entry) error {
	dir, name := path.Split(e.Path)
	parent, err := t.folder(dir)
	if err != nil {
		return err
	}
	if e.Type == tar.TypeLink {
		target := t.find(e.Link)
		if target == nil || target.children != nil {
			return fmt.Errorf("%.200q is a hard link to %.200q, which is not a file", e.Path, e.Link)
		}
		// An engine sets the link's mode and owner on the file that both names share.
		shared := &target.entry
		if shared.Type != tar.TypeSymlink {
			shared.Mode = e.Mode
		}
		shared.UID, shared.GID = e.UID, e.GID
		if e.Xattrs != "" {
			shared.Xattrs = e.Xattrs
		}
		p := e.Path
		e = *shared
		e.Path = p
	}
	n := &node{entry: e}
	if e.Type == tar.TypeDir {
		if old := parent.children[name]; old != nil && old.children != nil {
			n.children = old.children
		} else {
			n.children = map[string]*node{}
		}
	}
	parent.children[name] = n
	return t.held.Add(e)
}

// folder finds a folder, and creates any parents that a layer left out.
func (t *tree) folder(p string) (*node, error) {
	n := t.root
	for name := range strings.FieldsFuncSeq(p, isSlash) {
		if n.children[name] == nil {
			n.children[name] = newFolder(strings.TrimSuffix(n.entry.Path, "/") + "/" + name)
			if err := t.held.Add(n.children[name].entry); err != nil {
				return nil, err
			}
		}
		n = n.children[name]
		if n.children == nil {
			// Some engines follow the link and others replace it, so such
			// an image is ambiguous. No builder writes one.
			return nil, fmt.Errorf("it writes below %.200q, which is %.200s", n.entry.Path, n.entry.Content())
		}
	}
	return n, nil
}

// A snapshot is a file system at one moment, by absolute path.
type snapshot map[string]*listing.Entry

func (t *tree) files() snapshot {
	all := snapshot{}
	var walk func(*node)
	walk = func(n *node) {
		for _, child := range n.children {
			e := child.entry
			all[e.Path] = &e
			walk(child)
		}
	}
	walk(t.root)
	return all
}

// stack returns the file system after each of the given numbers of layers, in ascending order.
func stack(layers []*layer, counts ...int) ([]snapshot, error) {
	var snapshots []snapshot
	t, done := &tree{root: newFolder("/")}, 0
	for _, count := range counts {
		if len(snapshots) > 0 && min(count, len(layers)) == done {
			snapshots = append(snapshots, snapshots[len(snapshots)-1])
			continue
		}
		for ; done < min(count, len(layers)); done++ {
			if err := t.apply(layers[done]); err != nil {
				return nil, fmt.Errorf("layer %d: %w", done+1, err)
			}
		}
		snapshots = append(snapshots, t.files())
	}
	return snapshots, nil
}

// maxLinks is Linux's bound on the links in one path.
const maxLinks = 40

// resolve follows the symbolic links in a path. It returns "" for a loop.
func (f snapshot) resolve(p string) string {
	done, rest := "/", strings.Split(p, "/")
	for links := 0; len(rest) > 0; {
		next := path.Join(done, rest[0])
		rest = rest[1:]
		e := f[next]
		if e == nil || e.Type != tar.TypeSymlink {
			done = next
			continue
		}
		links++
		if links > maxLinks {
			return ""
		}
		if path.IsAbs(e.Link) {
			done = "/"
		}
		rest = append(strings.Split(e.Link, "/"), rest...)
	}
	return done
}
