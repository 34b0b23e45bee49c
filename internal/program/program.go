// Package program knows boxbuild's own binaries: this one's version, and where
// the static Linux one is that the gateway's image is made of.
package program

import (
	"bytes"
	"debug/buildinfo"
	"debug/elf"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"

	"boxbuild/internal/fault"
	"boxbuild/internal/files"
)

const (
	mainPackage = "boxbuild/cmd/boxbuild"
	// gatewayModule is in every boxbuild that can be a gateway, and in none before.
	gatewayModule = "golang.org/x/crypto/x509roots/fallback"
	// maxSize is several times that of a binary with debugging information.
	maxSize = 512 << 20
)

// A binary is a boxbuild command. It is held in memory, so that what was checked is
// what gets used, even if an upgrade replaces the file.
type binary struct {
	data []byte
	info *debug.BuildInfo
}

// Linux returns the static Linux binary of a boxbuild command for an architecture: that
// command, or the one of its version that was installed with it. With no command named,
// it is this program, or for another Go program the boxbuild on the PATH.
func Linux(command, arch string) ([]byte, error) {
	installed, command, err := locate(command)
	if err != nil {
		return nil, fault.Errorf("the gateway's image is made of the boxbuild command: %w; put that on the PATH, or name it with %s", err, fault.Field("Options.GatewayProgram"))
	}
	unfit := installed.fits(arch)
	if unfit == nil {
		return installed.data, nil
	}
	reasons, name := []string{fmt.Sprintf("%s %v", command, unfit)}, "boxbuild-linux-"+arch
	for _, dir := range folders(command) {
		path := filepath.Join(dir, name)
		other, err := read(path)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			reasons = append(reasons, err.Error())
		} else if err := other.fits(arch); err != nil {
			reasons = append(reasons, fmt.Sprintf("%s %v", path, err))
		} else if found, wanted := other.version(), installed.version(); found != wanted {
			reasons = append(reasons, fmt.Sprintf("%s has the version %s, not %s", path, found, wanted))
		} else {
			return other.data, nil
		}
	}
	fix := "install boxbuild with `make install`, or put " + name + " of the same `make dist` beside it"
	if errors.Is(unfit, errDynamic) {
		fix = "install boxbuild with `make install`, or with `CGO_ENABLED=0 go install ./cmd/boxbuild`"
	}
	return nil, fmt.Errorf("the gateway's image needs a static boxbuild for linux/%s, but %s; %s", arch, strings.Join(reasons, ", and "), fix)
}

func locate(command string) (_ *binary, path string, err error) {
	if own, ok := debug.ReadBuildInfo(); command == "" && ok && own.Path == mainPackage {
		command, err = os.Executable()
	} else if command == "" {
		command, err = exec.LookPath("boxbuild")
	}
	if err != nil {
		return nil, "", err
	}
	found, err := read(command)
	return found, command, err
}

// folders are where a command's other binaries may be. A package manager puts a
// link on the PATH, and the files elsewhere.
func folders(command string) (dirs []string) {
	target, _ := filepath.EvalSymlinks(command)
	for _, path := range slices.Compact([]string{target, command}) {
		dirs = append(dirs, filepath.Dir(path), filepath.Join(filepath.Dir(path), "..", "libexec", "boxbuild"))
	}
	return dirs
}

func read(path string) (*binary, error) {
	data, err := files.Read(path, maxSize)
	if err != nil {
		return nil, err
	}
	info, err := buildinfo.Read(bytes.NewReader(data))
	if err != nil || info.Path != mainPackage {
		return nil, fmt.Errorf("%s is not a boxbuild binary", path)
	}
	return &binary{data, info}, nil
}

var errDynamic = errors.New("is linked dynamically")

// fits returns the rest of a sentence about a binary that cannot be the gateway.
func (b *binary) fits(arch string) error {
	if platform := b.setting("GOOS") + "/" + b.setting("GOARCH"); platform != "linux/"+arch {
		return errors.New("is for " + platform)
	}
	// The section headers come last, so this fails for a file that was cut short.
	file, err := elf.NewFile(bytes.NewReader(b.data))
	switch {
	case err != nil:
		return fmt.Errorf("is damaged (%w)", err)
	case slices.ContainsFunc(file.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }):
		return errDynamic
	case !slices.ContainsFunc(b.info.Deps, func(m *debug.Module) bool { return m.Path == gatewayModule }):
		return errors.New("is too old to be a gateway")
	}
	return nil
}

func (b *binary) version() string { return version(b.data, b.info) }

func (b *binary) setting(key string) string {
	for _, setting := range b.info.Settings {
		if setting.Key == key {
			return setting.Value
		}
	}
	return ""
}
