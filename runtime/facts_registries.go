package runtime

import (
	"slices"

	"boxbuild/internal/box/container"
	"boxbuild/internal/box/contract"
	"boxbuild/internal/box/gateway"
	"boxbuild/internal/box/mounts"
	"boxbuild/internal/box/toolchain"
	"boxbuild/internal/fault"
	"boxbuild/internal/fetch/sources"
	"boxbuild/internal/files"
)

func registriesOf(spec Spec, req request, image container.Image, folders mounts.Folders) (toolchain.Registries, error) {
	opts := toolchain.Options{Toolchains: image.Toolchains, Writable: folders.Writable().Sources()}
	// A box on a clone cannot write these, but one without has.
	for _, dir := range req.Folders.Writable().Sources() {
		opts.Writable = append(opts.Writable, files.RealPath(dir))
	}
	hasNode := slices.Contains(image.Toolchains, contract.NPMToolchain)
	if image.Agent.InstallsFromNPM && !hasNode {
		opts.Toolchains = append(slices.Clone(opts.Toolchains), contract.NPMToolchain)
	}
	found := toolchain.Find(opts)
	if !hasNode {
		// That spares the stock box a mount.
		delete(found.Files, contract.YarnSettings)
	}
	var err error
	if spec.Network.PythonIndexes != nil && spec.Network.mode() == NetworkAllowlist {
		found, err = withPythonIndexes(found, spec)
	}
	found.HideTokens(opts.Writable)
	return found, err
}

// withPythonIndexes admits Network.PythonIndexes in place of the host's.
func withPythonIndexes(found toolchain.Registries, spec Spec) (toolchain.Registries, error) {
	ofHost := found.Sources
	found.Sources = slices.DeleteFunc(slices.Clone(ofHost), func(s toolchain.Source) bool { return s.Kind == gateway.SourcePython })
	for _, address := range spec.Network.PythonIndexes {
		registry, err := sources.NewRegistry(address, "an index")
		if err != nil {
			return found, fault.Invalid("%s has %w", fault.Field("Network.PythonIndexes"), err)
		}
		index := toolchain.NewSource(gateway.SourcePython, registry)
		if i := slices.IndexFunc(ofHost, func(s toolchain.Source) bool { return s.Source == index.Source }); i >= 0 && index.Logins == nil {
			index = ofHost[i]
		}
		found.Sources = append(found.Sources, index)
	}
	// The host's indexes may be closed now, so pip has them only if the caller asked for the host's settings.
	if spec.company == nil {
		for _, name := range toolchain.PipVariables {
			delete(found.Env, name)
		}
	}
	return found, nil
}
