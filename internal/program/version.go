package program

import (
	"cmp"
	"regexp"
	"runtime/debug"
)

// stamp is set by the Makefile, to the release's name in a form that can be found in
// the file. A binary for another platform cannot be asked, and with -trimpath its build
// information omits the linker's flags.
var stamp string

// stampPattern is spelled so that it does not match itself.
const stampPattern = `boxbuild-release[(]([^()\x00]{1,200})[)]`

// Version is this program's.
func Version() string {
	info, _ := debug.ReadBuildInfo()
	return version([]byte(stamp), info)
}

func version(stamped []byte, info *debug.BuildInfo) string {
	if found := regexp.MustCompile(stampPattern).FindSubmatch(stamped); found != nil {
		return string(found[1])
	}
	if info == nil {
		info = &debug.BuildInfo{}
	}
	// Go derives this from the revision.
	return cmp.Or(info.Main.Version, "(devel)")
}
