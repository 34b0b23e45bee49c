package llb

import (
	"strings"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
)

func (g *graph) config(options Options) ocispec.Image {
	created := epoch
	image := ocispec.Image{
		Created:  &created,
		Platform: g.platform,
		RootFS:   ocispec.RootFS{Type: "layers"},
		Config: ocispec.ImageConfig{
			// Numeric, so that an orchestrator can tell that it is not root.
			User:       "1000:1000",
			WorkingDir: "/workspace",
			Entrypoint: []string{"/usr/local/libexec/boxbuild/entrypoint"},
			Cmd:        []string{"opencode"},
			Env: []string{
				// The devtools come last, so that python3 and pip stay the system's.
				"PATH=" + systemPath + ":/opt/devtools/bin",
				"HOME=/home/box",
				"LANG=C.UTF-8",
				"TMPDIR=/var/tmp",
				"SHELL=/bin/bash",
				// The entrypoint writes the identity there.
				"GIT_CONFIG_GLOBAL=/tmp/.gitconfig",
				// These would otherwise be written to the home folder, which is read-only.
				"HISTFILE=/home/box/.local/state/bash_history",
				"PYTHON_HISTORY=/home/box/.local/state/python_history",
				"IPYTHONDIR=/home/box/.local/state/ipython",
				"MPLCONFIGDIR=/home/box/.cache/matplotlib",
				// opencode stays on its pin.
				"OPENCODE_DISABLE_AUTOUPDATE=1",
				"BOXBUILD_BOX=" + g.box.Name,
			},
			Labels: map[string]string{
				"boxbuild.box":     g.box.Name,
				"boxbuild.harness": string(g.box.Harness.Kind),
			},
		},
	}
	if len(options.Drift) > 0 {
		image.Config.Labels["boxbuild.drift"] = strings.Join(options.Drift, "; ")
	}
	for _, layer := range g.layers {
		image.History = append(image.History, ocispec.History{Created: &created, CreatedBy: "boxbuild: " + layer})
	}
	return image
}
