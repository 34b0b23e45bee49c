package runtime_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"sync"
	"time"

	"boxbuild/runtime"
)

// This takes a sandbox through its life. What it keeps in /workspace outlasts a stop.
func ExampleSandboxes() {
	ctx := context.Background()
	engine, err := runtime.Connect(ctx, runtime.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = engine.Close() }()
	boxes := engine.Sandboxes()

	box, err := boxes.Create(ctx, "shop", runtime.CreateOptions{
		Spec: runtime.Spec{Image: os.Getenv("BOX_IMAGE")}, // what 'boxbuild image' printed
		Disk: 1 << 30,
	})
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _, _ = boxes.Destroy(ctx, "shop", runtime.DestroyOptions{}) }()
	fmt.Println(box.Status)

	for _, script := range []string{"echo $WORKSPACE_ID | tee note", "cat note"} {
		if _, err := boxes.Start(ctx, "shop"); err != nil {
			log.Fatal(err)
		}
		out, err := boxes.Output(ctx, "shop", runtime.ExecOptions{Command: []string{"sh", "-c", script}})
		if err != nil {
			log.Fatal(err)
		}
		fmt.Printf("exit code %d: %s", out.ExitCode, out.Stdout)
		if box, err = boxes.Stop(ctx, "shop", runtime.StopOptions{Reason: "idle"}); err != nil {
			log.Fatal(err)
		}
	}
	fmt.Println(box.Status, box.StopReason)

	_, err = boxes.Exec(ctx, "shop", runtime.ExecOptions{Command: []string{"true"}})
	fmt.Println(errors.Is(err, runtime.ErrNotRunning))
}

// This is an orchestrator's loop: a monitor enforces the disk limit, and the
// events tell what became of the sandbox.
func ExampleSandboxes_Monitor() {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	defer cancel()
	engine, err := runtime.Connect(ctx, runtime.Options{Warn: func(string) {}})
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = engine.Close() }()
	boxes := engine.Sandboxes()

	var monitor sync.WaitGroup
	monitor.Go(func() { _ = boxes.Monitor(ctx, runtime.MonitorOptions{Interval: time.Second}) })
	defer func() { cancel(); monitor.Wait() }()

	box, err := boxes.Create(ctx, "greedy", runtime.CreateOptions{
		Spec:    runtime.Spec{Image: os.Getenv("BOX_IMAGE")},
		Disk:    1 << 20,
		Command: []string{"sh", "-c", "head -c 2M /dev/urandom >big; sleep infinity"},
	})
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _, _ = boxes.Destroy(ctx, "greedy", runtime.DestroyOptions{}) }()
	if _, err := boxes.Start(ctx, "greedy"); err != nil {
		log.Fatal(err)
	}

	for event, err := range boxes.Events(ctx, runtime.EventsOptions{WorkspaceID: "greedy", Follow: true}) {
		if err != nil {
			log.Fatal(err)
		}
		if event.SandboxID == box.ID && event.Type == runtime.EventError {
			fmt.Printf("%s: %.19s\n", event.Type, event.Error)
			break
		}
	}
}
