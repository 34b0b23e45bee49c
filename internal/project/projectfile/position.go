package projectfile

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2/unstable"

	"boxbuild/internal/settings"
)

// A Key leads to a place in the file: through tables, and last to a string of a list.
type Key []string

// A place is where a key is written, or with inList a string of its list.
type place struct {
	key    Key
	offset int
	inList bool
}

// maxDepth is that of the longest key, files.PATH.url, and one more to name in an error.
const maxDepth = 4

// At returns err with the file, and the line of key or of the nearest table above it.
func (p *Project) At(key Key, err error) error {
	for ; len(key) > 0; key = key[:len(key)-1] {
		if offset, found := p.offset(key...); found {
			return p.atOffset(offset, err)
		}
	}
	return fmt.Errorf("%s: %w", p.Path, err)
}

// AtRunKey gives a [settings.KeyError] its line, and leaves other errors as they are.
func (p *Project) AtRunKey(err error) error {
	if bad, ok := errors.AsType[*settings.KeyError](err); ok {
		return p.At(append(Key{"run"}, bad.Key...), bad.Err)
	}
	return err
}

func (p *Project) atOffset(offset int, err error) error {
	return fmt.Errorf("%s:%d: %w", p.Path, 1+strings.Count(p.text[:offset], "\n"), err)
}

// offset is where a key is first written.
func (p *Project) offset(key ...string) (offset int, found bool) {
	if i := slices.IndexFunc(p.places, func(at place) bool { return slices.Equal(at.key, key) }); i >= 0 {
		return p.places[i].offset, true
	}
	return 0, false
}

// keyBefore is the last key that starts at or before an offset.
func (p *Project) keyBefore(offset int) (key Key) {
	for _, at := range p.places {
		if at.offset <= offset && !at.inList {
			key = at.key
		}
	}
	return key
}

// locate lists the places of a document, as far as it is TOML.
func locate(text string) (places []place) {
	below := func(key Key, n *unstable.Node) Key {
		if len(key) < maxDepth {
			key = append(slices.Clip(key), string(n.Data))
			places = append(places, place{key, int(n.Raw.Offset), n.Kind == unstable.String})
		}
		return key
	}
	var visit func(Key, *unstable.Node) Key
	visit = func(key Key, n *unstable.Node) Key {
		switch n.Kind {
		case unstable.String:
			below(key, n)
		case unstable.Array, unstable.InlineTable:
			for children := n.Children(); children.Next(); {
				visit(key, children.Node())
			}
		case unstable.Table, unstable.ArrayTable, unstable.KeyValue:
			for parts := n.Key(); parts.Next(); {
				key = below(key, parts.Node())
			}
			if n.Kind == unstable.KeyValue {
				visit(key, n.Value())
			}
		}
		return key
	}
	var parser unstable.Parser
	var table Key
	for parser.Reset([]byte(text)); parser.NextExpression(); {
		if n := parser.Expression(); n.Kind == unstable.KeyValue {
			visit(table, n)
		} else {
			table = visit(nil, n)
		}
	}
	return places
}
