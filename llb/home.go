package llb

import (
	"slices"
	"strings"

	"boxbuild/internal/box/contract"
	"boxbuild/pins"
)

const homeState = contract.Home + "/.local/state"

// homeEnv redirects tools' files from a read-only home folder to the state volume. uv, pipx and pre-commit
// are redirected by links in the home folder. A writable one has the same places, so the state serves both.
var homeEnv = []string{
	"HISTFILE=" + homeState + "/bash_history",
	"PYTHON_HISTORY=" + homeState + "/python_history",
	"SQLITE_HISTORY=" + homeState + "/sqlite_history",
	"IPYTHONDIR=" + homeState + "/ipython",
	"MPLCONFIGDIR=" + contract.Home + "/.cache/matplotlib",
	"GNUPGHOME=" + homeState + "/gnupg",
	"GOPATH=" + homeState + "/go",
	"GOENV=" + homeState + "/go/env",
	"CARGO_HOME=" + homeState + "/cargo",
	"NPM_CONFIG_CACHE=" + contract.Home + "/.cache/npm",
	// The volume's bin is UserBin. Go gets a link to it, since it cannot cross-compile with GOBIN set.
	"CARGO_INSTALL_ROOT=" + contract.State,
	"NPM_CONFIG_PREFIX=" + contract.State,
	// uv cannot hard-link from its cache to a venv on another mount, and would warn each time.
	"UV_LINK_MODE=copy",
}

// maxAdded keeps the agent's notes short.
const maxAdded = 200

// addedEnv names the team's additions, for the agent's notes.
func (g *graph) addedEnv() []string {
	var added []string
	for _, name := range g.box.Packages[pins.StageAdded] {
		added = append(added, "apt:"+string(name))
	}
	for _, p := range g.box.Conda.Packages {
		if slices.Contains(g.box.Conda.Chosen, p.Name) {
			added = append(added, "conda:"+p.Name+"="+p.Version)
		}
	}
	for _, tool := range g.box.Tools {
		added = append(added, "python:"+tool.Name)
	}
	for _, tool := range g.box.NPM {
		added = append(added, "npm:"+tool.Name)
	}
	for _, file := range g.box.Files {
		if strings.Contains(file.Dest, "bin/") {
			added = append(added, "file:"+file.Dest)
		}
	}
	if len(added) == 0 {
		return nil
	} else if len(added) > maxAdded {
		added = append(added[:maxAdded], "and more")
	}
	return []string{contract.EnvAdded + "=" + strings.Join(added, " ")}
}
