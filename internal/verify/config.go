package verify

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
)

// configuration compares every setting but the labels, which affect nothing that runs.
func (c *comparison) configuration(got v1.Config) {
	want := v1.Config{
		User: c.config.User, WorkingDir: c.config.WorkingDir, StopSignal: c.config.StopSignal, Env: c.config.Env,
		Entrypoint: c.config.Entrypoint, Cmd: c.config.Cmd, Volumes: c.config.Volumes, ExposedPorts: c.config.ExposedPorts,
	}
	wanted, found := settings(want), settings(got)
	for _, name := range union(wanted, found) {
		if wanted[name] != found[name] {
			// An added variable may well be a key, which must not reach a CI log.
			if wanted[name] == "" && strings.HasPrefix(name, "ENV ") {
				found[name] = "a value"
			}
			c.reportPin(owner{KindImage, name}, cmp.Or(wanted[name], nothing), cmp.Or(found[name], nothing))
		}
	}
}

// settings returns the settings by their Dockerfile instruction.
func settings(config v1.Config) map[string]string {
	var healthcheck []string
	if config.Healthcheck != nil {
		healthcheck = config.Healthcheck.Test
	}
	all := map[string]string{"USER": config.User, "WORKDIR": config.WorkingDir, "STOPSIGNAL": config.StopSignal}
	for name, list := range map[string][]string{
		"ENTRYPOINT": config.Entrypoint, "CMD": config.Cmd, "HEALTHCHECK": healthcheck,
		"VOLUME": slices.Sorted(maps.Keys(config.Volumes)), "EXPOSE": slices.Sorted(maps.Keys(config.ExposedPorts)),
		"ONBUILD": config.OnBuild, "SHELL": config.Shell,
	} {
		if len(list) > 0 {
			all[name] = fmt.Sprintf("%q", list)
		}
	}
	for _, variable := range config.Env {
		name, value, _ := strings.Cut(variable, "=")
		// Programs disagree on which of two values counts, so both are shown.
		all["ENV "+name] += fmt.Sprintf("%q", value)
	}
	return all
}
