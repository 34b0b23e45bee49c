package verify

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// configuration compares all of it but the labels, which bear on nothing that runs.
func (c *comparison) configuration(got imageConfig) {
	wanted, found := settings(imageConfig{ImageConfig: c.config}), settings(got)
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

// settings names each as a Dockerfile does.
func settings(config imageConfig) map[string]string {
	all := map[string]string{"USER": config.User, "WORKDIR": config.WorkingDir, "STOPSIGNAL": config.StopSignal}
	for name, list := range map[string][]string{
		"ENTRYPOINT": config.Entrypoint, "CMD": config.Cmd, "HEALTHCHECK": config.Healthcheck.Test,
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
