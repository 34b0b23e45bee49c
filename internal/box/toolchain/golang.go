package toolchain

import (
	"maps"

	"boxbuild/internal/box/gateway"
	"boxbuild/internal/fetch/sources"
)

func (r *Registries) findGo(host sources.Host) error {
	settings, err := host.Go()
	if err != nil {
		return err
	}
	r.admit(gateway.SourceFiles, settings.Proxies...)
	if len(settings.Proxies) == 0 {
		r.admit(gateway.SourceFiles, publicGoProxy())
	}
	switch {
	case settings.NoChecksums:
	case settings.Checksums.URL != "":
		r.admit(gateway.SourceFiles, settings.Checksums)
	default:
		r.admit(gateway.SourceFiles, publicGoChecksums()...)
	}
	maps.Copy(r.Env, settings.Env)
	return nil
}
