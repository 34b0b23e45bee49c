package toolchain

import (
	"maps"
	"slices"

	"github.com/pelletier/go-toml/v2"

	"boxbuild/internal/box/contract"
	"boxbuild/internal/box/gateway"
	"boxbuild/internal/fetch/sources"
)

func (r *Registries) findCargo(host sources.Host) (err error) {
	cargo, err := host.Cargo()
	if err != nil {
		return err
	}
	type table = map[string]any
	named := table{}
	settings := table{"registries": named}
	if cargo.Mirror == "" {
		r.admit(gateway.SourceFiles, public("cargo"), subdomains(public("cargo")))
	} else {
		settings["source"] = table{"crates-io": table{"replace-with": cargo.Mirror}}
	}
	for _, name := range slices.Sorted(maps.Keys(cargo.Registries)) {
		registry := cargo.Registries[name]
		entry := table{"index": registry.URL}
		if registry.Sparse {
			entry["index"] = "sparse+" + registry.URL + "/"
			r.admit(gateway.SourceCargo, registry.Registry)
		} else {
			r.admit(gateway.SourceGit, registry.Registry)
		}
		if registry.Logins != nil {
			// cargo asks nothing of a registry that demands a token until it has one.
			entry["token"], entry["credential-provider"] = gateway.PlaceholderLogin, "cargo:token"
		}
		named[name] = entry
	}
	if len(named) > 0 {
		r.Files[contract.CargoSettings], err = toml.Marshal(settings)
	}
	return err
}
