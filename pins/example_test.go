package pins_test

import (
	"fmt"
	"log"

	"boxbuild/pins"
)

func ExampleLocked() {
	box, err := pins.Locked().Box(pins.DefaultBox, pins.ARM64)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("Python", box.Python, "and", box.Opencode.Package)
	for _, deb := range box.Debs {
		if deb.Name == "git" {
			fmt.Println(deb.Name, "for", deb.Arch, "in stage", deb.Stage)
		}
	}
	// Output:
	// Python 3.13 and opencode-linux-arm64
	// git for arm64 in stage required
}

func ExampleRequirement() {
	r := pins.Requirement{Name: "Flask_Login", Extras: []string{"docs"}, Version: "0.6.3"}
	fmt.Println(r, r.Project())
	// Output: Flask_Login[docs]==0.6.3 flask-login
}
