package cli

import "runtime/debug"

// release is set by the Makefile: -ldflags "-X boxbuild/internal/cli.release=…".
var release string

func version() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
