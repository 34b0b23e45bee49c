package relock

import (
	"archive/zip"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
)

const (
	// uvVersion is the release that is fetched on a machine with no uv.
	uvVersion = "0.13.15"
	maxUV     = 256 << 20
)

// uvPlatforms names uv's wheel for each host. The musl builds are static.
var uvPlatforms = map[string][2]string{
	"linux/amd64":  {"musllinux", "x86_64"},
	"linux/arm64":  {"musllinux", "aarch64"},
	"darwin/amd64": {"macosx", "x86_64"},
	"darwin/arm64": {"macosx", "arm64"},
}

// findUV returns the uv on PATH, or else one from the Python index, kept in the cache.
func (e Env) findUV(ctx context.Context) (string, error) {
	// A version manager's shim can be on PATH with no uv behind it.
	if path, err := exec.LookPath("uv"); err == nil && exec.CommandContext(ctx, path, "--version").Run() == nil {
		return path, nil
	}
	path := filepath.Join(e.Fetcher.Dir(), "tools", "uv-"+uvVersion+"-"+runtime.GOOS+"-"+runtime.GOARCH)
	if exec.CommandContext(ctx, path, "--version").Run() == nil {
		return path, nil
	}
	e.logf("downloading uv %s, which resolves Python packages", uvVersion)
	if err := e.installUV(ctx, path); err != nil {
		return "", fmt.Errorf("locking Python packages needs uv, which is not on PATH and could not be fetched: %w; install it, as with `pipx install uv`", err)
	}
	return path, nil
}

func (e Env) installUV(ctx context.Context, path string) error {
	files, err := e.pypi().Files(ctx, "uv")
	if err != nil {
		return err
	}
	platform, known := uvPlatforms[runtime.GOOS+"/"+runtime.GOARCH]
	for _, file := range files {
		if !known || !strings.HasPrefix(file.Name, "uv-"+uvVersion+"-") ||
			!strings.Contains(file.Name, platform[0]) || !strings.HasSuffix(file.Name, platform[1]+".whl") {
			continue
		}
		wheel, err := download(ctx, e.Fetcher, file)
		if err != nil {
			return err
		}
		return unpackUV(wheel.Path, path)
	}
	return fmt.Errorf("the index has no wheel of uv %s for %s/%s", uvVersion, runtime.GOOS, runtime.GOARCH)
}

func unpackUV(wheel, path string) error {
	archive, err := zip.OpenReader(wheel)
	if err != nil {
		return err
	}
	defer func() { _ = archive.Close() }()
	member := "uv-" + uvVersion + ".data/scripts/uv"
	if info, err := fs.Stat(archive, member); err != nil {
		return err
	} else if info.Size() > maxUV {
		return errors.New("the program in its wheel is over the limit of 256 MiB")
	}
	program, err := fs.ReadFile(archive, member)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	staged, err := stage(path, program, 0o755)
	if err != nil {
		return err
	}
	return os.Rename(staged, path)
}
