package main

import (
	"cmp"
	"log"
	"os"
	"path/filepath"
	"runtime"

	"boxbuild/internal/fetch/sources"
	"boxbuild/pins"
)

// baseArchive is kept between runs.
const baseArchive = ".tools/bench-base.tar"

func pinnedBox() pins.Box {
	return must(pins.Lookup(pins.DefaultBox, pins.Platform("linux/"+runtime.GOARCH)))
}

const baseRef = "bench-base:13"

// importBase stands in for debian:13-slim, so that the benchmark needs no
// container registry. Like that image it is an up-to-date minbase without
// documentation and locales, whose apt keeps no caches and whose dpkg does not
// sync files. It also trusts this machine's CAs.
func (l *lab) importBase() {
	if _, err := os.Stat(baseArchive); err != nil {
		check(os.MkdirAll(filepath.Dir(baseArchive), 0o755))
		log.Print("bootstrapping the peer's base image")
		mirrors := must(sources.Find()).Apt.Mirrors
		bundle := cmp.Or(os.Getenv("SSL_CERT_FILE"), "/etc/ssl/certs/ca-certificates.crt")
		args := []string{"--variant=minbase", "--format=tar", "--dpkgopt=force-unsafe-io", "--customize-hook=upload " + bundle + " /etc/host-ca.pem"}
		for _, folder := range []string{"doc", "info", "lintian", "locale", "man"} {
			args = append(args, "--dpkgopt=path-exclude=/usr/share/"+folder+"/*")
		}
		for _, option := range []string{
			`Dir::Cache::pkgcache ""`, `Dir::Cache::srcpkgcache ""`, `Acquire::Languages "none"`, `Acquire::GzipIndexes "true"`,
			`DPkg::Post-Invoke { "rm -f /var/cache/apt/archives/*.deb"; }`,
		} {
			args = append(args, "--aptopt="+option)
		}
		const signed = "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] "
		debian, security := signed+mirrors[pins.Debian][0], signed+mirrors[pins.DebianSecurity][0]
		l.output("mmdebstrap", append(args, "--dpkgopt=path-include=/usr/share/doc/*/copyright", "trixie", baseArchive+".new",
			debian+" trixie main", debian+" trixie-updates main", security+" trixie-security main")...)
		check(os.Rename(baseArchive+".new", baseArchive))
	}
	l.output(l.docker, "import", "--change", "ENV PIP_CERT=/etc/host-ca.pem CURL_CA_BUNDLE=/etc/host-ca.pem", baseArchive, baseRef)
}
