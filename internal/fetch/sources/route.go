package sources

import "slices"

// Route is how the host's tools get to their registries.
type Route struct {
	// CAFiles are the bundles that any of them trusts beside the system's.
	CAFiles []string
	// PipProxy is as Proxy in [Index].
	PipProxy string
}

// Route leaves an error in a tool's settings to where those are used.
func (h Host) Route() Route {
	pip, _, _ := h.pip()
	npm, _, _ := h.npm()
	conda, _ := h.conda()
	var files []string
	for _, name := range []string{"REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "NODE_EXTRA_CA_CERTS", "CARGO_HTTP_CAINFO"} {
		files = append(files, h.getenv(name))
	}
	r := Route{PipProxy: pip.Proxy}
	for _, file := range append(files, pip.CAFile, npm.CAFile, conda.CAFile) {
		if file != "" && !slices.Contains(r.CAFiles, file) {
			r.CAFiles = append(r.CAFiles, file)
		}
	}
	return r
}
