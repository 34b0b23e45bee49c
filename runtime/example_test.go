package runtime_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"

	"boxbuild/runtime"
)

// This runs a project's tests in a box that has no network.
func ExampleEngine_Run() {
	ctx := context.Background()
	engine, err := runtime.Connect(ctx, runtime.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = engine.Close() }()

	result, err := engine.Run(ctx, runtime.RunOptions{
		Spec: runtime.Spec{
			Image:   os.Getenv("BOX_IMAGE"), // what 'boxbuild image' printed
			Limits:  runtime.Limits{Memory: 2 << 30},
			Network: runtime.Network{Mode: runtime.NetworkNone},
		},
		Workspace: "my-project",
		Command:   []string{"pytest", "-q"},
		Streams:   runtime.Streams{Stdout: os.Stdout, Stderr: os.Stderr},
	})
	switch {
	case errors.Is(err, runtime.ErrImageNotFound):
		fmt.Println("build the box first")
	case err != nil:
		fmt.Println("the box did not run:", err)
	default:
		fmt.Println("pytest exited with", result.ExitCode)
	}
}
