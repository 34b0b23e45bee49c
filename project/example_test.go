package project_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"

	"boxbuild/build"
	"boxbuild/project"
	"boxbuild/runtime"
)

// This runs the tests of the current folder's project, in its box and under its rules.
func Example() {
	ctx := context.Background()
	check := func(err error) {
		if err != nil {
			log.Panic(err)
		}
	}
	p, err := project.Open(ctx, project.Options{})
	if errors.Is(err, project.ErrNotApproved) {
		log.Fatal("check boxbuild.toml, then run 'boxbuild trust'")
	}
	check(err)

	opts := runtime.RunOptions{Command: []string{"pytest", "-q"}, Streams: runtime.Streams{Stdout: os.Stdout, Stderr: os.Stderr}}
	opts.Workspace, err = p.Workspace()
	check(err)
	opts.Spec, err = p.Spec(ctx, project.SpecOptions{})
	check(err)

	client := build.New(build.Options{Progress: os.Stderr})
	defer func() { _ = client.Close() }()
	check(p.Build(ctx, client, project.ImageOptions{}, &opts.Spec))

	engine, err := runtime.Connect(ctx, runtime.Options{})
	check(err)
	defer func() { _ = engine.Close() }()
	result, err := engine.Run(ctx, opts)
	check(err)
	fmt.Println("exit code", result.ExitCode)
}

// Overrides win over the file, as flags do.
func ExampleProject_Settings() {
	p, err := project.Open(context.Background(), project.Options{File: "testdata/box.toml", Trust: true})
	if err != nil {
		log.Fatal(err)
	}
	spec, err := p.Settings(project.Overrides{
		Spec:   runtime.Spec{Limits: runtime.Limits{CPUs: 4}, Network: runtime.Network{Allow: []string{"example.org"}}},
		Ignore: []string{"Spec.Ports"},
	})
	fmt.Println(spec.Network.Mode, spec.Network.Allow, spec.Limits.CPUs, spec.Ports, err)
	// Output: allowlist [example.org example.com] 4 [] <nil>
}
