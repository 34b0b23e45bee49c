package sources

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"boxbuild/internal/files"
)

// cratesIO is the name that cargo's settings have for the default registry.
const cratesIO = "crates-io"

// Cargo is what cargo is set to use.
type Cargo struct {
	// Registries are by their names. Mirror names the one that replaces the default, if one does.
	Registries map[string]CargoRegistry
	Mirror     string
}

// A CargoRegistry is an index of crates.
type CargoRegistry struct {
	Registry
	// Sparse says that it is files, and not a git repository.
	Sparse bool
}

type cargoConfig struct {
	Source map[string]struct {
		ReplaceWith string `toml:"replace-with"`
		Registry    string
	}
	Registries map[string]struct{ Index, Token string }
}

// Cargo reads the settings and the tokens in cargo's home.
func (h Host) Cargo() (Cargo, error) {
	var config, credentials cargoConfig
	path := h.cargoFile("config")
	if err := cmp.Or(h.readTOML(path, &config), h.readTOML(h.cargoFile("credentials"), &credentials)); err != nil {
		return Cargo{}, err
	}
	mirror := config.Source[cratesIO].ReplaceWith
	for steps := 0; config.Source[mirror].ReplaceWith != ""; steps++ {
		if steps == len(config.Source) {
			return Cargo{}, fmt.Errorf("%s: its sources replace each other in a circle", path)
		}
		mirror = config.Source[mirror].ReplaceWith
	}
	c := Cargo{Registries: map[string]CargoRegistry{}}
	for _, name := range append(slices.Collect(maps.Keys(config.Registries)), mirror) {
		variable := "CARGO_REGISTRIES_" + strings.ToUpper(strings.ReplaceAll(name, "-", "_"))
		index := cmp.Or(config.Source[name].Registry, h.getenv(variable+"_INDEX"), config.Registries[name].Index)
		address, sparse := strings.CutPrefix(index, "sparse+")
		// Vendored crates and an index over ssh are out of a box's reach.
		if name == cratesIO || isLocal(address) {
			continue
		}
		r, err := NewRegistry(address, path)
		if err != nil {
			return Cargo{}, err
		}
		// cargo sends the token as it is.
		if token := cmp.Or(h.getenv(variable+"_TOKEN"), credentials.Registries[name].Token, config.Registries[name].Token); token != "" {
			r.logIn(token)
		}
		c.Registries[name] = CargoRegistry{r, sparse}
		if name == mirror {
			c.Mirror = name
		}
	}
	return c, nil
}

// cargoFile prefers the older name with no extension, as cargo does.
func (m machine) cargoFile(name string) string {
	home := cmp.Or(m.getenv("CARGO_HOME"), m.home(".cargo"))
	if home == "" {
		return ""
	}
	if path := filepath.Join(home, name); files.Exists(path) {
		return path
	}
	return filepath.Join(home, name+".toml")
}
