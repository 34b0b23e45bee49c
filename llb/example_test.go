package llb_test

import (
	"context"
	"fmt"
	"log"

	"boxbuild/llb"
	"boxbuild/pins"
)

func ExampleBuild() {
	box, err := pins.Locked().Box(pins.DefaultBox, pins.ARM64)
	if err != nil {
		log.Fatal(err)
	}
	image, err := llb.Build(box, llb.Options{})
	if err != nil {
		log.Fatal(err)
	}

	// The definition is what BuildKit's client.Solve takes, with each of
	// image.Inputs among the SolveOpt.LocalMounts.
	if _, err := image.State.Marshal(context.Background()); err != nil {
		log.Fatal(err)
	}
	for _, input := range image.Inputs {
		if input.Files[0].Hash == box.Opencode.SHA256 {
			fmt.Println("serve", box.Opencode.Package, "in", input.Name)
		}
	}
	fmt.Println("the image is for", image.Config.Architecture)
	// Output:
	// serve opencode-linux-arm64 in opencode-arm64
	// the image is for arm64
}
