package fetch

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"

	"boxbuild/internal/fault"
	"boxbuild/internal/text"
	"boxbuild/pins"
)

// maxFileSize bounds any one input. The largest real one is a tenth of it.
const maxFileSize = 2 << 30

var sha256Hex = regexp.MustCompile(`^[0-9a-f]{64}$`)

// Input is an artifact, and how to get its bytes.
type Input struct {
	pins.Artifact
	// Locate lists where the file should be, best first.
	Locate func(context.Context, *Fetcher) ([]Location, error)
	// Guess, if set, is an address to try first, where Locate costs a request.
	Guess func(*Fetcher) string
	// Setting is the variable that redirects the download.
	Setting string
	// Substitute is a sentence that says what a fallback would use instead, if anything.
	Substitute *fault.Message

	// Read replaces a download, where the bytes are on this machine or come
	// by another protocol. It checks them itself.
	Read func(context.Context, *Fetcher) ([]byte, error)
	// Probe goes with Read, and checks the source, bypassing the cache. It is nil if there is no source.
	Probe func(context.Context, *Fetcher) error
}

// Location is an address that may serve an Input.
type Location struct {
	URL string
	// Snapshot marks an archive that throttles.
	Snapshot bool
	// Yanked is set if the publisher has withdrawn the file, and Reason to the reason they gave.
	Yanked bool
	Reason string
}

func (l Location) withdrawal() string {
	if reason := strings.TrimSpace(l.Reason); reason != "" {
		return fmt.Sprintf("yanked by its publisher (%.200s)", text.Clean(reason))
	}
	return "yanked by its publisher"
}

func keyOf(a pins.Artifact) Key {
	if a.Commit != "" {
		return CommitKey(a.Commit)
	}
	return Key("sha256/" + a.SHA256)
}

// validate keeps a hand-made pin from naming a path outside the cache.
func (in Input) validate() error {
	if !sha256Hex.MatchString(in.SHA256) || in.Size < 0 || in.Size > maxFileSize {
		return fmt.Errorf("%s is not locked: it needs a SHA-256 and a size of at most 2 GiB; lock it again", text.Clean(in.Title))
	}
	return nil
}

// mismatchError is a file that is not what its pin says.
type mismatchError struct{ found, wanted string }

func (e *mismatchError) Error() string {
	return fmt.Sprintf("it has %s, and the pin says %s", e.found, e.wanted)
}

// copy passes r to w, and fails unless it was the input's bytes. A size of 0
// means that the index did not state one.
func (in Input) copy(w io.Writer, r io.Reader) error {
	n, sum, err := hashingCopy(w, r)
	switch {
	case err != nil:
		return err
	case sum != in.SHA256:
		return &mismatchError{"sha256 " + sum, in.SHA256}
	case in.Size != 0 && n != in.Size:
		return &mismatchError{fmt.Sprint(n, " bytes"), fmt.Sprint(in.Size)}
	}
	return nil
}

func (in Input) verifyFile(file *os.File) error { return in.copy(io.Discard, file) }

func hashingCopy(w io.Writer, r io.Reader) (int64, string, error) {
	h := sha256.New()
	n, err := io.Copy(io.MultiWriter(w, h), r)
	return n, hex.EncodeToString(h.Sum(nil)), err
}
