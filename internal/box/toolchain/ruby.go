package toolchain

import (
	"go.yaml.in/yaml/v3"

	"boxbuild/internal/box/contract"
	"boxbuild/internal/box/gateway"
	"boxbuild/internal/fetch/sources"
)

func (r *Registries) findRuby(host sources.Host) error {
	ruby, err := host.Ruby()
	if err != nil {
		return err
	}
	if ruby.Mirror.URL == "" {
		r.admit(gateway.SourceFiles, public("gem"), subdomains(public("gem")))
	} else {
		r.admit(gateway.SourceFiles, ruby.Mirror)
		// A project's .bundle/config wins over a variable, and a mirror does not enter Gemfile.lock.
		r.Env[sources.BundlerMirrorKey()] = ruby.Mirror.URL
		if len(ruby.Sources) == 0 {
			ruby.Sources = []sources.Registry{ruby.Mirror}
		}
	}
	if len(ruby.Sources) == 0 {
		return nil
	}
	r.admit(gateway.SourceFiles, ruby.Sources...)
	r.Env["GEMRC"] = contract.RegistrySettings + "/" + contract.GemSettings
	r.Files[contract.GemSettings], err = yaml.Marshal(map[string][]string{":sources": addresses(ruby.Sources)})
	return err
}
