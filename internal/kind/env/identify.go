package env

import (
	"context"
	"strings"

	"boxbuild/internal/kind"
	"boxbuild/pins"
)

// identify names the one program that a variable brings into a box.
func identify(_ context.Context, _ kind.Env, _ pins.Declaration, box pins.Box, _ []pins.Artifact) ([]kind.Subject, error) {
	toolchain, _, _ := strings.Cut(box.Env["GOTOOLCHAIN"], "+")
	if !strings.HasPrefix(toolchain, "go") {
		return nil, nil
	}
	return []kind.Subject{{Artifact: pins.Artifact{Kind: pins.KindEnv, Name: "GOTOOLCHAIN", Version: toolchain}, Unchecked: "the box downloads that Go itself"}}, nil
}
