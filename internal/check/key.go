package check

import (
	"archive/tar"
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"

	"boxbuild/internal/engine"
	"boxbuild/internal/files"
	"boxbuild/internal/provider"
	"boxbuild/internal/text"
)

const (
	// minKey keeps a stand-in such as "test" from matching half of the image.
	minKey = 12
	// maxMatch is longer than a variable's name and what [assignment] matches after it.
	maxMatch = 128
)

// assignment matches what follows a variable that is given a key of some provider's
// form, in a shell, a .env or JSON. It does not match the placeholders in manuals.
var assignment = text.Regexp(`^\\?["']? ?[=:] ?\\?["']?(sk-[A-Za-z0-9]{20}|sk-[\w-]{48}|AIza[\w-]{35})`)

// imageHasNoKey reads the whole image as the engine would push it: the config with
// its history, and every layer, files that a later layer deletes included.
func (t *trial) imageHasNoKey(ctx context.Context) (string, error) {
	const fix = "; revoke the key, and build the image again"
	search, sought := keySearch{unread: slices.Clone(t.image.RootFS.Layers)}, "any key"
	var env []string
	if t.image.Config != nil {
		env = t.image.Config.Env
	}
	for _, p := range provider.All {
		if key := t.Keys.Key(p.KeyVariable); len(key) >= minKey {
			search.keys, sought = append(search.keys, []byte(key)), "your key"
		}
		for _, variable := range env {
			// A server that asks for no key is often given a word, to satisfy its clients.
			if value, ok := strings.CutPrefix(variable, p.KeyVariable+"="); ok && value != "" && !p.KeyOptional {
				return "", errors.New("the image's config sets " + p.KeyVariable + fix)
			}
		}
	}
	saved, err := t.Engine.ImageSave(ctx, []string{t.Spec.Image})
	if err != nil {
		return "", fmt.Errorf("read the image: %w", err)
	}
	defer func() { _ = saved.Close() }()
	where, err := search.image(saved)
	switch {
	case err != nil:
		return "", fmt.Errorf("read the image: %w", err)
	case where != "":
		return "", errors.New("an API key is in " + where + fix)
	}
	return fmt.Sprintf("config, history and %d layers searched for %s", len(t.image.RootFS.Layers), sought), nil
}

type keySearch struct {
	keys [][]byte
	// unread has the diffIDs of the layers that are still to be searched.
	unread []string
	buffer []byte
}

// image says where in a saved image the first key is, or returns "".
func (s *keySearch) image(saved io.Reader) (string, error) {
	archive := tar.NewReader(saved)
	for {
		if _, err := archive.Next(); errors.Is(err, io.EOF) {
			if len(s.unread) > 0 {
				return "", engine.ErrPartialExport
			}
			return "", nil
		} else if err != nil {
			return "", err
		}
		if where, err := s.blob(archive); where != "" || err != nil {
			return where, err
		}
	}
}

func (s *keySearch) blob(packed io.Reader) (string, error) {
	plain, err := files.Decompress(packed)
	if err != nil {
		return "", err
	}
	defer func() { _ = plain.Close() }()
	sum := digest.SHA256.Digester()
	r := bufio.NewReader(io.TeeReader(plain, sum.Hash()))
	if where, err := s.content(r); where != "" || err != nil {
		return where, err
	}
	// The padding after a layer's last file is part of its diffID.
	_, err = io.Copy(io.Discard, r)
	s.unread = slices.DeleteFunc(s.unread, func(diffID string) bool { return diffID == sum.Digest().String() })
	return "", err
}

// content tells the kind of blob by its first bytes, because each engine names and compresses blobs its own way.
func (s *keySearch) content(r *bufio.Reader) (string, error) {
	if head, _ := r.Peek(262); len(head) == 262 && bytes.HasSuffix(head, []byte("ustar")) {
		return s.layer(r)
	}
	if found, err := s.in(r); !found {
		return "", err
	}
	return "the image's config or history", nil
}

func (s *keySearch) layer(r io.Reader) (string, error) {
	layer := tar.NewReader(r)
	for {
		file, err := layer.Next()
		if errors.Is(err, io.EOF) {
			return "", nil
		} else if err != nil {
			return "", err
		}
		if found, err := s.in(layer); found || err != nil {
			return "/" + strings.TrimPrefix(file.Name, "./") + " of a layer", err
		}
	}
}

// in searches a stream through a window, whose parts overlap by more than a match.
func (s *keySearch) in(r io.Reader) (bool, error) {
	overlap := maxMatch
	for _, key := range s.keys {
		overlap = max(overlap, len(key))
	}
	if s.buffer == nil {
		s.buffer = make([]byte, overlap+256<<10)
	}
	for held := 0; ; {
		n, err := r.Read(s.buffer[held:])
		window := s.buffer[:held+n]
		switch {
		case s.matches(window):
			return true, nil
		case errors.Is(err, io.EOF):
			return false, nil
		case err != nil:
			return false, err
		}
		held = copy(s.buffer, window[max(0, len(window)-overlap):])
	}
}

func (s *keySearch) matches(text []byte) bool {
	return slices.ContainsFunc(s.keys, func(key []byte) bool { return bytes.Contains(text, key) }) ||
		slices.ContainsFunc(provider.All, func(p provider.Provider) bool { return assignsKey(text, p.KeyVariable) })
}

// assignsKey looks for the name first: a regular expression alone would take minutes over a whole image.
func assignsKey(text []byte, variable string) bool {
	for {
		_, rest, found := bytes.Cut(text, []byte(variable))
		if !found || assignment().Match(rest[:min(len(rest), maxMatch)]) {
			return found
		}
		text = rest
	}
}
