package listing

import (
	"crypto/sha256"
	"fmt"
	"sync"

	"boxbuild/internal/state"
)

// A Source makes trees, whose walks it saves in a state folder.
type Source struct {
	store  state.Store
	common *common
}

// common is one walk of each root, for the names that several markers want.
type common struct {
	key  string
	mark Marker

	mu     sync.Mutex
	walked map[string]*Tree
}

// In returns a source whose trees share no walk.
func In(store state.Store) Source { return Source{store: store} }

// Shared returns a source whose trees have their first walk in common. wanted must accept
// every name that their markers accept, and key names all that wanted depends on.
func Shared(store state.Store, key string, wanted func(name string) bool) Source {
	return Source{store, &common{key: key, mark: func(name string) (string, bool) { return name, wanted(name) }}}
}

// Alone returns a source for a marker that accepts names which the shared walk does not.
func (s Source) Alone() Source { return Source{store: s.store} }

// Take returns a source with the common walks so far. Later trees of s get new ones.
func (s Source) Take() Source {
	if s.common == nil {
		return s
	}
	s.common.mu.Lock()
	defer s.common.mu.Unlock()
	taken := &common{key: s.common.key, mark: s.common.mark, walked: s.common.walked}
	s.common.walked = nil
	return Source{s.store, taken}
}

// Tree returns the tree of a real folder. key names all that mark depends on.
func (s Source) Tree(root, key string, mark Marker) *Tree {
	sum := sha256.Sum256([]byte(root + "\x00" + key))
	return &Tree{root: root, mark: mark, source: s, file: s.store.Path(state.Listings, fmt.Sprintf("%x", sum[:16]))}
}

// commonWalk walks a root unless that has been done.
func (s Source) commonWalk(root string) *Tree {
	c := s.common
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.walked == nil {
		c.walked = map[string]*Tree{}
	}
	if c.walked[root] == nil {
		c.walked[root] = s.Alone().Tree(root, c.key, c.mark)
		c.walked[root].Walk()
	}
	return c.walked[root]
}

// narrowed returns a copy with just the marks of another marker.
func (l *listing) narrowed(markOf Marker) *listing {
	own := *l
	own.Marks, own.Subfolders = nil, make([]*listing, len(l.Subfolders))
	for _, name := range l.Marks {
		if mark, ok := markOf(name); ok {
			own.Marks = append(own.Marks, mark)
		}
	}
	for i, sub := range l.Subfolders {
		own.Subfolders[i] = sub.narrowed(markOf)
	}
	return &own
}
