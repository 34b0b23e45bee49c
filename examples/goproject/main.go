// This program runs a command in the box of a folder's project, under the rules of its
// boxbuild.toml. It refuses a file that 'boxbuild trust' has not approved.
//
//	go mod tidy
//	go run . ../go go test
package main

import (
	"context"
	"log"
	"os"

	"boxbuild/build"
	"boxbuild/project"
	"boxbuild/runtime"
)

func main() {
	if len(os.Args) < 3 {
		log.Fatal("usage: goproject FOLDER COMMAND...")
	}
	ctx, folder, command := context.Background(), os.Args[1], os.Args[2:]

	p, err := project.Open(ctx, project.Options{Workspace: folder})
	check(err)
	spec, err := p.Spec(ctx, project.SpecOptions{})
	check(err)
	check(p.Build(ctx, build.New(build.Options{Progress: os.Stderr}), project.ImageOptions{}, &spec))
	engine, err := runtime.Connect(ctx, runtime.Options{})
	check(err)
	streams := runtime.Streams{Stdout: os.Stdout, Stderr: os.Stderr}
	result, err := engine.Run(ctx, runtime.RunOptions{Spec: spec, Workspace: folder, Command: command, Streams: streams})
	check(err)
	os.Exit(result.ExitCode)
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
