// This program declares a box, locks it, builds it, and runs a command in it on
// the current folder.
//
//	go mod tidy
//	go run . tree --version
//	go test
package main

import (
	"context"
	"errors"
	"io/fs"
	"log"
	"os"

	"boxbuild/build"
	"boxbuild/pins"
	"boxbuild/runtime"
)

const lockPath = "box.lock"

// declaration is the stock Debian box with one more package.
func declaration() pins.Declaration {
	d := pins.Declared()
	d.Boxes = map[string]pins.Distribution{"example": d.Boxes[pins.DefaultBox]}
	d.Apt[pins.StageAdded] = []pins.AptPackage{"tree"}
	return d
}

func main() {
	code, err := run(context.Background(), os.Args[1:])
	if err != nil {
		log.Fatal(err)
	}
	os.Exit(code)
}

func run(ctx context.Context, command []string) (int, error) {
	client := build.New(build.Options{Progress: os.Stderr})
	defer func() { _ = client.Close() }()

	lock, err := relock(ctx, client)
	if err != nil {
		return 0, err
	}
	box, err := client.Select(ctx, lock, build.Choice{Harness: "starter"})
	if err != nil {
		return 0, err
	}
	image, err := client.Ensure(ctx, box)
	if err != nil {
		return 0, err
	}
	log.Println("running in", image)

	engine, err := runtime.Connect(ctx, runtime.Options{})
	if err != nil {
		return 0, err
	}
	defer func() { _ = engine.Close() }()
	result, err := engine.Run(ctx, runtime.RunOptions{
		Spec:      runtime.Spec{Image: image, Network: runtime.Network{Mode: runtime.NetworkNone}},
		Workspace: ".",
		Command:   command,
		Streams:   runtime.Streams{Stdout: os.Stdout, Stderr: os.Stderr},
	})
	return result.ExitCode, err
}

// relock keeps the pins of the last lock, or at first those of the stock box.
func relock(ctx context.Context, client *build.Client) (pins.Lock, error) {
	from, err := build.ReadLock(lockPath)
	if errors.Is(err, fs.ErrNotExist) {
		from = pins.Locked()
	} else if err != nil {
		return pins.Lock{}, err
	}
	resolved, err := client.Resolve(ctx, declaration(), build.ResolveOptions{From: from})
	if err != nil {
		return pins.Lock{}, err
	}
	return resolved.Lock, build.WriteLock(lockPath, resolved.Lock)
}
