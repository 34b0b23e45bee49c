package llb

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"boxbuild/internal/box/contract"
)

// path has the devtools after the system, so that python3 and pip stay the system's.
func (g *graph) path() string { return g.withConda(systemPath + ":" + contract.Devtools + "/bin") }

func (g *graph) config(options Options) ocispec.Image {
	created := epoch
	image := ocispec.Image{
		Created:  &created,
		Platform: g.platform,
		RootFS:   ocispec.RootFS{Type: "layers"},
		Config: ocispec.ImageConfig{
			User:       contract.User,
			WorkingDir: contract.Workspace,
			Entrypoint: []string{contract.Entrypoint},
			Cmd:        []string{g.agentRow().Command},
			Env: slices.Concat([]string{
				"PATH=" + g.path() + ":" + contract.UserBin,
				"HOME=" + contract.Home,
				"LANG=C.UTF-8",
				"TMPDIR=" + contract.Scratch,
				"SHELL=/bin/bash",
				// The entrypoint writes the identity there.
				"GIT_CONFIG_GLOBAL=/tmp/.gitconfig",
			}, homeEnv, g.toolchainEnv(), g.browserEnv(), g.addedEnv(), g.agentRow().Env, g.condaEnv(), []string{"BOXBUILD_BOX=" + g.box.Name}),
			Labels: map[string]string{
				contract.LabelBox:     g.box.Name,
				contract.LabelHarness: string(g.box.Harness.Kind),
				contract.LabelVersion: strconv.Itoa(contract.Version),
				contract.LabelSlots:   strconv.Itoa(contract.Slots),
			},
		},
	}
	image.Config.Env = g.teamEnv(image.Config.Env)
	maps.Copy(image.Config.Labels, g.agentRow().Labels())
	if g.agentRow().LoginFolder.Since != "" {
		image.Config.Labels[contract.LabelAgentVersion] = string(g.box.Opencode.Version)
	}
	if names := g.homeFiles(); len(names) > 0 {
		image.Config.Labels[contract.LabelHomeFiles] = strings.Join(names, " ")
	}
	if names := g.toolchains(); len(names) > 0 {
		image.Config.Labels[contract.LabelToolchains] = strings.Join(names, " ")
	}
	if len(options.Drift) > 0 {
		image.Config.Labels[contract.LabelDrift] = strings.Join(options.Drift, "; ")
	}
	for _, layer := range g.layers {
		image.History = append(image.History, ocispec.History{Created: &created, CreatedBy: contract.LayerPrefix + layer})
	}
	return image
}
