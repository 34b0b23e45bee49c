package gitstate

import (
	"bytes"
	"container/heap"
	"context"
	"math"
	"strconv"

	"github.com/go-git/go-git/v5/plumbing"
)

const (
	// maxNodes bounds the memory of one walk, at some 30 MB.
	maxNodes = 150_000
	// slack is how many commits a walk goes on after the dates say that it is done, since
	// a wrong clock can make a commit older than its parent.
	slack = 1000
)

// node is a commit, or another object that a ref names. A tag's parent is what it tags.
type node struct {
	kind    plumbing.ObjectType
	date    int64
	arrival int
	tree    id
	parents []id
	// kept is set once a keeping ref is known to reach it; visited once its parents are nodes.
	kept, visited bool
}

func parseNode(kind plumbing.ObjectType, content []byte) *node {
	// Tags come first in a walk, and so does what cannot be read.
	n := &node{kind: kind, date: math.MaxInt64}
	if kind != plumbing.CommitObject && kind != plumbing.TagObject {
		return n
	}
	header, _, _ := bytes.Cut(content, []byte("\n\n"))
	for line := range bytes.Lines(header) {
		switch key, value, _ := bytes.Cut(bytes.TrimSuffix(line, []byte("\n")), []byte(" ")); string(key) {
		case "tree":
			n.tree = parseID(string(value))
		case "parent", "object":
			if parent := parseID(string(value)); parent != "" {
				n.parents = append(n.parents, parent)
			}
		case "committer":
			seconds, _, _ := bytes.Cut(bytes.TrimSpace(value[bytes.LastIndexByte(value, '>')+1:]), []byte(" "))
			n.date, _ = strconv.ParseInt(string(seconds), 10, 64)
		}
	}
	return n
}

// walk finds what some objects reach and others do not, as 'git rev-list A --not B' does:
// newest first, and only as far back as the two differ.
type walk struct {
	ctx    context.Context
	stores []*store
	nodes  map[id]*node
	queue  queue
	// waiting and visited count the nodes that are not kept.
	waiting, visited int
	edges            int
}

func newWalk(ctx context.Context, stores ...*store) *walk {
	return &walk{ctx: ctx, stores: stores, nodes: map[id]*node{}}
}

// exhausted reports whether the walk has reached a limit, and so is incomplete.
func (w *walk) exhausted() bool {
	return len(w.nodes) >= maxNodes || w.edges >= 4*maxNodes || w.ctx.Err() != nil
}

func (w *walk) add(object id) *node {
	n := w.nodes[object]
	if n != nil || w.exhausted() {
		return n
	}
	for _, s := range w.stores {
		n = parseNode(s.read(object))
		if n.kind != plumbing.InvalidObject {
			break
		}
	}
	n.arrival = len(w.nodes)
	w.nodes[object] = n
	w.waiting++
	w.edges += len(n.parents)
	heap.Push(&w.queue, n)
	return n
}

func (w *walk) addAll(objects map[id]bool) {
	for object := range objects {
		w.add(object)
	}
}

// keep marks an object, and as much of its history as has been visited.
func (w *walk) keep(object id) {
	for stack := []id{object}; len(stack) > 0; {
		n := w.add(stack[len(stack)-1])
		stack = stack[:len(stack)-1]
		if n == nil || n.kept {
			continue
		}
		n.kept = true
		if n.visited {
			w.visited--
			stack = append(stack, n.parents...)
		} else {
			w.waiting--
		}
	}
}

// run walks until every added commit that keepers reach is marked as kept. They may be
// thousands of tags, so they are read only if the commits kept so far are not enough.
func (w *walk) run(keepers map[id]bool) {
	oldest, spare := int64(math.MaxInt64), slack
	for len(w.queue) > 0 && w.waiting+w.visited > 0 && !w.exhausted() {
		if !w.queue[0].kept && keepers != nil {
			for object := range keepers {
				w.keep(object)
			}
			keepers = nil
			continue
		}
		n := heap.Pop(&w.queue).(*node)
		if w.waiting == 0 && n.date < oldest {
			spare--
			if spare < 0 {
				return
			}
		}
		n.visited = true
		if !n.kept {
			w.waiting--
			w.visited++
			oldest = min(oldest, n.date)
		}
		for _, parent := range n.parents {
			if n.kept {
				w.keep(parent)
			} else {
				w.add(parent)
			}
		}
	}
}

// queue is a heap, with the newest on top.
type queue []*node

func (q queue) Len() int      { return len(q) }
func (q queue) Swap(i, j int) { q[i], q[j] = q[j], q[i] }
func (q *queue) Push(n any)   { *q = append(*q, n.(*node)) }

// Less orders commits with the same timestamp by arrival, so that no line of
// history runs ahead of the others.
func (q queue) Less(i, j int) bool {
	return q[i].date > q[j].date || q[i].date == q[j].date && q[i].arrival < q[j].arrival
}

func (q *queue) Pop() any {
	n := (*q)[len(*q)-1]
	*q = (*q)[:len(*q)-1]
	return n
}
