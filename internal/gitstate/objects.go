package gitstate

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"io"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"
	gitsync "github.com/go-git/go-git/v5/utils/sync"

	"boxbuild/internal/files"
)

const (
	maxObject      = 8 << 20
	maxDeltas      = 4095 // as in git
	maxPacks       = 500
	maxObjectFiles = 200_000
)

// store reads the objects of one state.
type store struct {
	ctx    context.Context
	git    fs.FS
	idSize int
	// sizes has the loose objects, the packs and their indexes, by path.
	sizes map[string]int64
	// packs is by path without the extension, and nil until the first is needed.
	packs map[string]*pack
	// partial is set once something that may be intact could not be read.
	partial bool
	buffer  *bufio.Reader
}

func openStore(ctx context.Context, git fs.FS, idSize int) *store {
	s := &store{ctx: ctx, git: git, idSize: idSize, sizes: map[string]int64{}, buffer: bufio.NewReaderSize(nil, 1024)}
	_ = fs.WalkDir(git, "objects", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case ctx.Err() != nil || len(s.sizes) >= maxObjectFiles:
			s.partial = true
			return fs.SkipAll
		case err != nil:
			s.failed(err)
		case entry.IsDir() && strings.Count(name, "/") > 1:
			return fs.SkipDir
		case looseID(name) != "" || packStem(name) != "":
			if info, err := entry.Info(); err != nil {
				s.failed(err)
			} else {
				s.sizes[name] = info.Size()
			}
		}
		return nil
	})
	return s
}

func (s *store) failed(err error) {
	s.partial = s.partial || !files.Absent(err)
}

func (s *store) close() {
	for _, p := range s.packs {
		p.close()
	}
}

func looseID(path string) id {
	return parseID(strings.Replace(strings.TrimPrefix(path, "objects/"), "/", "", 1))
}

func loosePath(object id) string {
	name := hex.EncodeToString([]byte(object))
	return "objects/" + name[:2] + "/" + name[2:]
}

// packStem is the path of a pack or its index without the extension, and "" for other files.
func packStem(path string) string {
	for _, extension := range []string{".pack", ".idx"} {
		if stem, ok := strings.CutSuffix(path, extension); ok && strings.HasPrefix(path, "objects/pack/") {
			return stem
		}
	}
	return ""
}

func (s *store) openPacks() map[string]*pack {
	if s.packs != nil {
		return s.packs
	}
	s.packs = map[string]*pack{}
	for _, name := range slices.Sorted(maps.Keys(s.sizes)) {
		stem, isPack := strings.CutSuffix(name, ".pack")
		if _, indexed := s.sizes[stem+".idx"]; !isPack || !indexed {
			continue
		}
		if len(s.packs) == maxPacks || s.ctx.Err() != nil {
			s.partial = true
			break
		}
		if p, err := openPack(s.git, stem, s.idSize); err == nil {
			s.packs[stem] = p
		} else if !errors.Is(err, errDamaged) {
			s.partial = true
		}
	}
	return s.packs
}

func (s *store) findPacked(object id) (*pack, int64) {
	for _, p := range s.openPacks() {
		if offset := p.find(object); offset > 0 {
			return p, offset
		}
	}
	return nil, 0
}

func (s *store) has(object id) bool {
	if p, _ := s.findPacked(object); p != nil {
		return true
	}
	kind, _ := s.readLoose(object)
	return kind != plumbing.InvalidObject
}

// read returns an object, but no blob's content. The kind is invalid if that fails.
func (s *store) read(object id) (plumbing.ObjectType, []byte) {
	if kind, content := s.readLoose(object); kind != plumbing.InvalidObject {
		return kind, content
	}
	if p, offset := s.findPacked(object); p != nil {
		kind, content, err := s.readPacked(p, offset)
		if err == nil {
			return kind, content
		}
		s.partial = true
	}
	return plumbing.InvalidObject, nil
}

func (s *store) readLoose(object id) (kind plumbing.ObjectType, content []byte) {
	name := loosePath(object)
	if s.sizes[name] == 0 {
		return plumbing.InvalidObject, nil
	}
	f, err := s.git.Open(name)
	if err != nil {
		s.partial = true
		return plumbing.InvalidObject, nil
	}
	defer func() { _ = f.Close() }()
	s.buffer.Reset(f)
	data, err := s.inflate("blob ")
	s.partial = s.partial || errors.Is(err, files.ErrTooLarge) || s.ctx.Err() != nil
	if err != nil {
		return plumbing.InvalidObject, nil
	}
	word, rest, _ := bytes.Cut(data, []byte(" "))
	_, content, _ = bytes.Cut(rest, []byte{0})
	kind, _ = plumbing.ParseObjectType(string(word))
	return kind, content
}

func (s *store) readPacked(p *pack, offset int64) (plumbing.ObjectType, []byte, error) {
	var deltas []int64
	kind, base, err := p.seek(s.buffer, offset)
	for ; err == nil && kind.IsDelta(); kind, base, err = p.seek(s.buffer, offset) {
		deltas, offset = append(deltas, offset), base
		if len(deltas) > maxDeltas {
			return 0, nil, errDamaged
		}
	}
	if err != nil || kind == plumbing.BlobObject {
		return kind, nil, err
	}
	content, err := s.inflate("")
	for i := len(deltas) - 1; i >= 0 && err == nil; i-- {
		content, err = s.patch(content, p, deltas[i])
	}
	return kind, content, err
}

// patch applies the delta at offset.
func (s *store) patch(content []byte, p *pack, offset int64) ([]byte, error) {
	if _, _, err := p.seek(s.buffer, offset); err != nil {
		return nil, err
	}
	delta, err := s.inflate("")
	if err != nil {
		return nil, err
	}
	// A delta starts with the sizes of its input and of its result.
	_, width := binary.Uvarint(delta)
	if size, _ := binary.Uvarint(delta[max(width, 0):]); width <= 0 || size > maxObject {
		return nil, errDamaged
	}
	return packfile.PatchDelta(content, delta)
}

// inflate decompresses from s.buffer. If the result starts with stopPrefix, it reads no further.
func (s *store) inflate(stopPrefix string) ([]byte, error) {
	if err := s.ctx.Err(); err != nil {
		return nil, err
	}
	z, err := gitsync.GetZlibReader(io.LimitReader(s.buffer, 2*maxObject))
	defer gitsync.PutZlibReader(z)
	if err != nil {
		return nil, err
	}
	start := make([]byte, len(stopPrefix))
	if _, err := io.ReadFull(z.Reader, start); err != nil || stopPrefix != "" && string(start) == stopPrefix {
		return start, err
	}
	return files.ReadAll(io.MultiReader(bytes.NewReader(start), z.Reader), maxObject)
}
