package build_test

import (
	"context"
	"fmt"
	"log"

	"boxbuild/build"
	"boxbuild/pins"
)

// A variable needs no index, so this keeps every pin of the stock box, offline.
// examples/goapi goes on to build a box and run a command in it.
func ExampleClient_Resolve() {
	client := build.New(build.Options{Offline: true})
	defer func() { _ = client.Close() }()

	d := pins.Declared()
	d.Env = map[string]string{"DJANGO_SETTINGS_MODULE": "shop.settings"}
	resolved, err := client.Resolve(context.Background(), d, build.ResolveOptions{From: pins.Locked()})
	if err != nil {
		log.Fatal(err)
	}
	box, err := resolved.Lock.Box(pins.DefaultBox, pins.AMD64)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(box.Target(), box.Env)
	// Output: debian-13/amd64 map[DJANGO_SETTINGS_MODULE:shop.settings]
}

// Selecting needs no daemon. Pass the box to Ensure to get its image.
func ExampleClient_Select() {
	client := build.New(build.Options{Offline: true})
	defer func() { _ = client.Close() }()

	box, err := client.Select(context.Background(), pins.Locked(), build.Choice{Platform: pins.ARM64, Harness: "starter"})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(box.Pins.Target(), box.Pins.Harness.Kind)
	// Output: debian-13/arm64 starter
}

func ExampleClient_Verify() {
	client := build.New(build.Options{Offline: true})
	defer func() { _ = client.Close() }()

	d := pins.Declared()
	d.Apt[pins.StageDaily] = append(d.Apt[pins.StageDaily], "never-locked")
	report, err := client.Verify(context.Background(), d, pins.Locked(), build.VerifyOptions{NoImage: true})
	if err != nil {
		log.Fatal(err)
	}
	for _, difference := range report.Differences {
		fmt.Println(difference.Kind, difference.Pin)
	}
	// Output: apt never-locked
}
