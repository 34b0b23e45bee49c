package python

import (
	"archive/zip"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"

	"boxbuild/internal/fetch"
	"boxbuild/internal/files"
	"boxbuild/internal/kind"
	"boxbuild/pins"
)

const (
	// uvVersion is the resolver. It is pinned here and not in a lock, which it
	// writes. When it moves, noPython must go on answering as that uv expects.
	uvVersion = "0.13.15"
	maxUV     = 256 << 20
)

// uvWheels has uv's wheel for each host, by its platform tag. The musl builds are static.
var uvWheels = map[string]pins.Wheel{
	"linux/amd64":  uvWheel("musllinux_1_1_x86_64", 19857670, "cbcd4a8fac06e9877de0351aca0dc0a5960cbf4fb56a4033cdc294ffa5e63a18"),
	"linux/arm64":  uvWheel("manylinux2014_aarch64.manylinux_2_17_aarch64.musllinux_1_1_aarch64", 18537652, "90cdd39dec3db716a6cfcc3b90747c380c47ec5b5996f3c68df472f58ec34e77"),
	"darwin/amd64": uvWheel("macosx_10_12_x86_64", 18193870, "c3ca48aa0e7c8a9af3af6317f4e9c7be139df337a0bb3c6259512cc650f18680"),
	"darwin/arm64": uvWheel("macosx_11_0_arm64", 15087863, "ad07db18d9b73584fdd080232756121175c8444f09a1c2198c5652f5ff28a796"),
}

func uvWheel(tag string, size int64, sha256 string) pins.Wheel {
	return pins.Wheel{Name: "uv", Version: uvVersion, File: "uv-" + uvVersion + "-py3-none-" + tag + ".whl", Size: size, SHA256: sha256}
}

//go:embed nopython.sh
var noPython []byte

// findUV returns a uv, and an interpreter that it will start with. The pinned
// one needs nothing of the host. A company's index may lack it.
func findUV(ctx context.Context, e kind.Env) (uv, python string, err error) {
	uv, python, err = installUV(ctx, e)
	var failed *fetch.InputError
	if err == nil || ctx.Err() != nil || errors.As(err, &failed) && failed.Status == fetch.Mismatch {
		return uv, python, err
	}
	uv, lookErr := exec.LookPath("uv")
	if lookErr != nil {
		return "", "", fmt.Errorf("locking Python packages needs uv: %w\nOr install uv and a python3, as with `pipx install uv`", err)
	}
	e.Logf("the pinned uv %s is not available from the index, so %s is used instead", uvVersion, uv)
	return uv, "python3", nil
}

func installUV(ctx context.Context, e kind.Env) (uv, python string, err error) {
	wheel, known := uvWheels[runtime.GOOS+"/"+runtime.GOARCH]
	if !known {
		return "", "", fmt.Errorf("none is pinned for %s/%s", runtime.GOOS, runtime.GOARCH)
	}
	dir := filepath.Join(e.Fetcher.Dir(), "tools", fmt.Sprintf("uv-%s-%.12s", uvVersion, wheel.SHA256))
	uv, python = filepath.Join(dir, "uv"), filepath.Join(dir, "python3")
	if exec.CommandContext(ctx, uv, "--version").Run() != nil {
		e.Logf("downloading uv %s, which resolves Python packages", uvVersion)
		if err := unpackUV(ctx, e.Fetcher, wheel, uv); err != nil {
			return "", "", err
		}
	}
	return uv, python, files.Write(python, noPython, 0o755)
}

func unpackUV(ctx context.Context, f *fetch.Fetcher, wheel pins.Wheel, path string) error {
	content, err := f.Open(ctx, input(pins.Box{UV: wheel}.Artifacts()[0]))
	if err != nil {
		return err
	}
	defer func() { _ = content.Close() }()
	archive, err := zip.NewReader(content, content.Size())
	if err != nil {
		return err
	}
	member, err := archive.Open("uv-" + uvVersion + ".data/scripts/uv")
	if err != nil {
		return err
	}
	program, err := files.ReadAll(member, maxUV)
	if err == nil {
		err = os.MkdirAll(filepath.Dir(path), 0o755)
	}
	if err != nil {
		return err
	}
	return files.Write(path, program, 0o755)
}
