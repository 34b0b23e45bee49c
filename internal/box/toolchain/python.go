package toolchain

import (
	"strings"

	"boxbuild/internal/box/gateway"
	"boxbuild/internal/fetch/sources"
)

// PipVariables lead pip to its indexes. uv's launcher reads them too, since uv's own would enter uv.lock.
var PipVariables = []string{"PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL"}

func (r *Registries) findPython(host sources.Host) error {
	pip, err := host.Python()
	if err != nil {
		return err
	}
	r.admit(gateway.SourcePython, pip.Index)
	r.admit(gateway.SourcePython, pip.Extra...)
	r.PipProxy = pip.Proxy
	if pip.Mirror {
		r.Env["PIP_INDEX_URL"] = pip.Index.URL
	}
	if len(pip.Extra) > 0 {
		r.Env["PIP_EXTRA_INDEX_URL"] = strings.Join(addresses(pip.Extra), " ")
	}
	if hosts := strings.Join(pip.TrustedHosts, " "); hosts != "" {
		r.Env["PIP_TRUSTED_HOST"], r.Env["UV_INSECURE_HOST"] = hosts, hosts
	}
	return nil
}
