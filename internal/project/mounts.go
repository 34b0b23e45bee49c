package project

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"boxbuild/internal/files"
)

// Mount is an entry of [run] mounts.
type Mount struct {
	// Source is a real path, so that what is approved is what is mounted.
	Source, Target string
	ReadOnly       bool
}

var mountEntry = regexp.MustCompile(`^(.+):(/[^:]*)(?::(ro|rw))?$`)

func (p *Project) resolveMounts() error {
	for _, entry := range p.Run.Mounts {
		parts := mountEntry.FindStringSubmatch(entry)
		if parts == nil {
			return p.At(Key{"run", "mounts", entry}, fmt.Errorf(`cannot mount %.200q; write "../datasets:/data", or "../datasets:/data:ro"`, entry))
		}
		source := parts[1]
		if below, inHome := strings.CutPrefix(source, "~/"); inHome {
			home, err := os.UserHomeDir()
			if err != nil {
				return p.At(Key{"run", "mounts", entry}, err)
			}
			source = home + "/" + below
		} else if !filepath.IsAbs(source) {
			source = p.Dir() + "/" + source
		}
		p.Mounts = append(p.Mounts, Mount{Source: files.RealPath(source), Target: parts[2], ReadOnly: parts[3] == "ro"})
	}
	return nil
}
