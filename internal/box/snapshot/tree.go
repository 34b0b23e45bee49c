package snapshot

import (
	"iter"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// Method says how a store holds the content of a file or a folder.
type Method uint8

// The methods. Their numbers are stored.
const (
	// NotKept could not be read, or did not fit in the budget.
	NotKept Method = iota
	// Skipped was left out on purpose.
	Skipped
	// Copied is also used where there is no content to copy, as for a symlink.
	Copied
	// Cloned is a reflink, which shares the file's blocks until either changes.
	Cloned
	// Linked is a hard link. It survives the file's deletion, but not a write to it.
	Linked
)

// A Node is a file or a folder in a snapshot. The root node is the whole snapshot.
type Node struct {
	Name string
	// Mode is st_mode, including the file type.
	Mode, UID, GID uint32
	Kept           Method
	// Torn says that the file kept changing while it was copied.
	Torn bool
	// racy means that the file could change again without a change of its timestamps.
	racy bool

	Inode uint64
	// Size and the times, in nanoseconds, are zero for a folder. A Skipped folder has its birth time in Modified.
	Size, Modified, Changed int64
	// Target is set for a symlink.
	Target string

	// attributes has the extended attributes of a file or folder that is kept, encoded.
	attributes string
	// holes counts the bytes of a sparse file that take no disk space.
	holes int64
	// blob names the store's file with the content, which starts at offset.
	blob   uint64
	offset int64

	// files has a folder's other entries, encoded, which takes a quarter of the
	// memory. Both lists are sorted by name.
	files   string
	folders []*Node
}

func nodeOf(name string, st *unix.Stat_t) Node {
	n := Node{Name: name, Mode: uint32(st.Mode), UID: st.Uid, GID: st.Gid, Inode: st.Ino}
	if !n.IsDir() {
		n.Size, n.Modified, n.Changed = st.Size, st.Mtim.Nano(), st.Ctim.Nano()
	}
	if n.Size >= packLimit {
		n.holes = max(0, n.Size-st.Blocks*512)
	}
	return n
}

// Type is the file type in st_mode, such as unix.S_IFDIR, or zero for nil.
func (n *Node) Type() uint32 {
	if n == nil {
		return 0
	}
	return n.Mode & unix.S_IFMT
}

// IsDir is false for nil.
func (n *Node) IsDir() bool { return n.Type() == unix.S_IFDIR }

// IsRegular is false for nil.
func (n *Node) IsRegular() bool { return n.Type() == unix.S_IFREG }

// IsSkipped is false for nil.
func (n *Node) IsSkipped() bool { return n != nil && n.Kept == Skipped }

// IsEmpty reports whether no entry is known in n.
func (n *Node) IsEmpty() bool { return n == nil || n.files == "" && len(n.folders) == 0 }

// Describes reports whether the file with this stat result still matches n. It ignores
// the change time, which a new hard link updates.
func (n *Node) Describes(st *unix.Stat_t) bool {
	now := nodeOf(n.Name, st)
	return n.Type() == now.Type() && n.sameFile(&now)
}

func (n *Node) sameFile(other *Node) bool {
	return n.Inode == other.Inode && n.Size == other.Size && n.Modified == other.Modified
}

// stillLinked reports whether a hard-linked file still has the same content as other. Git
// updates the time of an object that it already has, but never writes to one.
func (n *Node) stillLinked(other *Node) bool {
	isObject := (n.Mode|other.Mode)&0o222 == 0 && (strings.HasSuffix(n.Name, ".pack") || len(n.Name) >= 38 && strings.Trim(n.Name, "0123456789abcdef") == "")
	return n.Inode == other.Inode && n.Size == other.Size && (n.Modified == other.Modified || isObject)
}

func (n *Node) hasCopy() bool { return n.Kept == Copied || n.Kept == Cloned }

// eachFile yields the entries that are not folders. The node is reused.
func (n *Node) eachFile() iter.Seq[*Node] {
	return func(yield func(*Node) bool) {
		var file Node
		for d := (decoder{rest: n.files}); d.rest != ""; {
			d.entry(&file)
			if !yield(&file) {
				return
			}
		}
	}
}

// eachFolder yields n and all folders below it, with their paths.
func (n *Node) eachFolder() iter.Seq2[string, *Node] { return n.eachFolderIn(nil) }

// A folderSet selects folders by their paths from the root. Nil has them all.
type folderSet func(path string) bool

func (set folderSet) has(path string) bool { return set == nil || path == "." || set(path) }

// eachFolderIn is like eachFolder, but does not enter a folder that the set lacks.
func (n *Node) eachFolderIn(set folderSet) iter.Seq2[string, *Node] {
	return func(yield func(string, *Node) bool) {
		var visit func(path string, n *Node) bool
		visit = func(path string, n *Node) bool {
			return !set.has(path) || yield(path, n) && !slices.ContainsFunc(n.folders, func(sub *Node) bool { return !visit(Join(path, sub.Name), sub) })
		}
		visit(".", n)
	}
}

// narrowed returns a copy of the folder at path, in which those that the set lacks are Skipped.
func (n *Node) narrowed(path string, set folderSet) *Node {
	own := *n
	own.folders = nil
	if !set.has(path) {
		own.Kept, own.files = Skipped, ""
		return &own
	}
	for _, sub := range n.folders {
		own.folders = append(own.folders, sub.narrowed(Join(path, sub.Name), set))
	}
	return &own
}

func (n *Node) folder(name string) *Node {
	if n == nil {
		return nil
	}
	if i, ok := slices.BinarySearchFunc(n.folders, name, func(sub *Node, name string) int { return strings.Compare(sub.Name, name) }); ok {
		return n.folders[i]
	}
	return nil
}

// Folder returns the folder at a path below n, or nil.
func (n *Node) Folder(path string) *Node {
	for name := range strings.SplitSeq(path, "/") {
		if name != "." {
			n = n.folder(name)
		}
	}
	return n
}

// Find returns the file or folder at a path below n, or nil.
func (n *Node) Find(file string) *Node {
	n, name := n.Folder(path.Dir(file)), path.Base(file)
	if sub := n.Folder(name); sub != nil || n == nil {
		return sub
	}
	for file := range n.eachFile() {
		if file.Name == name {
			return file
		}
	}
	return nil
}

// Children returns a folder's entries, sorted by name.
func (n *Node) Children() []*Node {
	if n == nil {
		return nil
	}
	all := slices.Clone(n.folders)
	for file := range n.eachFile() {
		all = append(all, new(*file))
	}
	slices.SortFunc(all, func(a, b *Node) int { return strings.Compare(a.Name, b.Name) })
	return all
}

// Zip yields each name in some folders, with its node in each of them or nil. The slice is reused.
func Zip(folders ...*Node) iter.Seq2[string, []*Node] {
	return func(yield func(string, []*Node) bool) {
		lists, row := make([][]*Node, len(folders)), make([]*Node, len(folders))
		for i, folder := range folders {
			lists[i] = folder.Children()
		}
		for {
			name := ""
			for _, list := range lists {
				if len(list) > 0 && (name == "" || list[0].Name < name) {
					name = list[0].Name
				}
			}
			for i, list := range lists {
				row[i] = nil
				if len(list) > 0 && list[0].Name == name {
					row[i], lists[i] = list[0], list[1:]
				}
			}
			if name == "" || !yield(name, row) {
				return
			}
		}
	}
}

// Identical reports whether two nodes, and all below them, are equal in every field.
func Identical(a, b *Node) bool {
	if a == nil || b == nil || a == b {
		return a == b
	}
	var one, other [128]byte
	return string(a.appendEntry(one[:0])) == string(b.appendEntry(other[:0])) && a.files == b.files && slices.EqualFunc(a.folders, b.folders, Identical)
}

// With returns a copy of n that has just these entries, which are sorted by name.
func (n *Node) With(children []*Node) *Node {
	if n == nil {
		return nil
	}
	own := *n
	own.folders = nil
	var files []byte
	for _, child := range children {
		if child.IsDir() {
			own.folders = append(own.folders, child)
		} else if child != nil {
			files = child.appendEntry(files)
		}
	}
	own.files = string(files)
	return &own
}

// Join adds a name to a path from the root, which is ".".
func Join(dir, name string) string {
	if dir == "." {
		return name
	}
	return dir + "/" + name
}
