package fetch

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"

	"boxbuild/internal/npm"
	"boxbuild/internal/pypi"
	"boxbuild/internal/text"
	"boxbuild/internal/web"
	"boxbuild/pins"
)

// maxFileSize bounds any one input. The largest real one is a tenth of it.
const maxFileSize = 2 << 30

var sha256Hex = regexp.MustCompile(`^[0-9a-f]{64}$`)

// Input is a pinned file of any kind. Each kind has a constructor here, and a
// line in Inputs.
type Input struct {
	// Name is for people, such as "apt package jq 1.7.1-6".
	Name   string
	Size   int64
	SHA256 string

	// locate lists where the file should be, best first.
	locate func(context.Context, *Fetcher) ([]location, error)
	// setting redirects the download, and relock moves the pin.
	setting, relock string
	// fallback says whether --fallback has something to put in its place.
	fallback bool
}

// location is an address that may serve an Input.
type location struct {
	url      string
	snapshot bool
	// withdrawn is set, to the words for it, if the publisher has yanked the file.
	withdrawn string
}

// DebInput describes a .deb.
func DebInput(pin pins.Deb) Input {
	in := Input{
		Name: fmt.Sprintf("apt package %s %s", pin.Name, pin.Version), Size: pin.Size, SHA256: pin.SHA256,
		setting: "BOXBUILD_APT_MIRROR", relock: "apt", fallback: true,
	}
	if pin.Archive == pins.DebianSecurity {
		in.setting = "BOXBUILD_APT_SECURITY_MIRROR"
	}
	in.locate = func(_ context.Context, f *Fetcher) ([]location, error) {
		var places []location
		snapshot := f.sources.Apt.Snapshot(pin.Archive, pin.Snapshot)
		for _, root := range f.sources.Apt.Roots(pin.Archive, pin.Snapshot) {
			places = append(places, location{url: web.Join(root, pin.Path), snapshot: root == snapshot})
		}
		if len(places) == 0 {
			return nil, fmt.Errorf("this machine has no mirror of %s, and there is no snapshot to ask", pin.Archive)
		}
		return places, nil
	}
	return in
}

// WheelInput describes a wheel.
func WheelInput(pin pins.Wheel) Input {
	return Input{
		Name: fmt.Sprintf("wheel %s %s", pin.Name, pin.Version), Size: pin.Size, SHA256: pin.SHA256,
		setting: "PIP_INDEX_URL", relock: "python",
		locate: func(ctx context.Context, f *Fetcher) ([]location, error) {
			file, err := pypi.Index{Web: f.web, URL: f.sources.PyPI.URL}.Find(ctx, pin)
			if err != nil {
				return nil, err
			}
			place := location{url: file.URL}
			if file.Yanked {
				place.withdrawn = withdrawal(file.YankReason)
			}
			return []location{place}, nil
		},
	}
}

// OpencodeInput describes opencode's tarball.
func OpencodeInput(pin pins.Opencode) Input {
	return Input{
		Name: fmt.Sprintf("opencode %s (%s)", pin.Version, pin.Package), Size: pin.Size, SHA256: pin.SHA256,
		setting: "NPM_CONFIG_REGISTRY", relock: "opencode",
		locate: func(ctx context.Context, f *Fetcher) ([]location, error) {
			release, err := npm.Registry{Web: f.web, URL: f.sources.NPM.URL}.Release(ctx, pin.Package, string(pin.Version))
			if err != nil {
				return nil, err
			}
			place := location{url: release.Tarball}
			if release.Deprecated != "" {
				place.withdrawn = withdrawal(release.Deprecated)
			}
			return []location{place}, nil
		},
	}
}

func withdrawal(reason string) string {
	if reason = strings.TrimSpace(reason); reason == "" {
		return "yanked by its publisher"
	}
	return fmt.Sprintf("yanked by its publisher (%.200s)", text.Clean(reason))
}

// Inputs lists the files that a build of the box needs, in the order in which
// it needs them. The stacks' wheels are not among them: the image holds only their hashes.
func Inputs(box pins.Box) []Input {
	var inputs []Input
	if box.Busybox.SHA256 != "" {
		inputs = append(inputs, DebInput(box.Busybox))
	}
	stages := []pins.Stage{pins.StageEssential, pins.StagePython, pins.StageRequired, pins.StageDaily}
	for _, deb := range slices.SortedStableFunc(slices.Values(box.Debs), func(a, b pins.Deb) int {
		return slices.Index(stages, a.Stage) - slices.Index(stages, b.Stage)
	}) {
		inputs = append(inputs, DebInput(deb))
	}
	if box.Opencode.SHA256 != "" {
		inputs = append(inputs, OpencodeInput(box.Opencode))
	}
	if box.Pip.SHA256 != "" {
		inputs = append(inputs, WheelInput(box.Pip))
	}
	for _, wheel := range box.Devtools {
		inputs = append(inputs, WheelInput(wheel))
	}
	return inputs
}

func (in Input) key() Key { return Key("sha256/" + in.SHA256) }

// validate keeps a hand-made pin from naming a path outside the cache.
func (in Input) validate() error {
	if !sha256Hex.MatchString(in.SHA256) || in.Size < 0 || in.Size > maxFileSize {
		return fmt.Errorf("%s is not locked: it needs a SHA-256 and a size of at most 2 GiB; run `make pins`", text.Clean(in.Name))
	}
	return nil
}

// mismatchError is a file that is not what its pin says.
type mismatchError struct{ found, wanted string }

func (e *mismatchError) Error() string {
	return fmt.Sprintf("it has %s, and the pin says %s", e.found, e.wanted)
}

// copy passes r to w, and fails unless it was the input's bytes. A size of 0
// stands for one that the index did not state.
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
