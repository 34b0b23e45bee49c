package toolchain

import (
	"slices"
	"strings"

	"github.com/git-pkgs/purl"
	"github.com/git-pkgs/registries"
	_ "github.com/git-pkgs/registries/all" // It fills in registries.DefaultURL.

	"boxbuild/internal/fetch/sources"
	"boxbuild/internal/text"
)

// The public registries come from these libraries, which follow them when they move.

// public returns the registry of a type of package URL.
func public(purlType string) sources.Registry {
	return sources.Registry{URL: purl.DefaultRegistry(purlType)}
}

// subdomains returns the hosts below a registry's own, which have its index and its downloads.
func subdomains(registry sources.Registry) sources.Registry {
	return sources.Registry{URL: strings.Replace(registry.URL, "://", "://*.", 1)}
}

// publicGoProxy is not purl's default, which is the site with the documentation.
func publicGoProxy() sources.Registry { return sources.Registry{URL: registries.DefaultURL("golang")} }

// publicGoChecksums returns what the go command reads of the checksum database, which is the proxy's sibling.
func publicGoChecksums() []sources.Registry {
	_, domain, _ := strings.Cut(publicGoProxy().URL, ".")
	return []sources.Registry{{URL: "https://*." + domain + "/lookup"}, {URL: "https://*." + domain + "/tile"}}
}

// publicMaven returns Maven Central under both of its names.
func publicMaven() []sources.Registry {
	return []sources.Registry{public("maven"), {URL: registries.DefaultURL("maven")}}
}

var onlyServer = text.Regexp(`^\w+://[^/?#]+(/simple)?/?$`)

// MayHoldToken reports whether an address of the host's has a path or a query. Nothing tells a token there from a name.
func (r Registries) MayHoldToken() bool {
	known := addresses(slices.Concat(publicGoChecksums(), publicMaven(), gradleDistributions, []sources.Registry{gradlePlugins}))
	return slices.ContainsFunc(r.Sources, func(s Source) bool { return !onlyServer().MatchString(s.URL) && !slices.Contains(known, s.URL) })
}
