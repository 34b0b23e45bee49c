package toolchain

import (
	"encoding/xml"
	"slices"

	"boxbuild/internal/box/contract"
	"boxbuild/internal/box/gateway"
	"boxbuild/internal/fetch/sources"
)

type mavenSettings struct {
	XMLName xml.Name      `xml:"settings"`
	Mirrors []mavenMirror `xml:"mirrors>mirror"`
}

type mavenMirror struct {
	ID      string `xml:"id"`
	Of      string `xml:"mirrorOf"`
	URL     string `xml:"url"`
	Blocked bool   `xml:"blocked,omitempty"`
}

// blockPlainHTTP is in the settings that Maven comes with, which ours replace.
var blockPlainHTTP = mavenMirror{ID: "maven-default-http-blocker", Of: "external:http:*", URL: "http://0.0.0.0/", Blocked: true}

func (r *Registries) findMaven(host sources.Host) error {
	mirrors, err := host.Maven()
	if err != nil {
		return err
	}
	// A JDK is all that a project with Gradle's wrapper needs.
	r.admit(gateway.SourceFiles, gradleDistributions...)
	if !slices.ContainsFunc(mirrors, sources.MavenMirror.OfCentral) {
		r.admitPublicJava()
	}
	if len(mirrors) == 0 {
		return nil
	}
	var settings mavenSettings
	for _, m := range mirrors {
		r.admit(gateway.SourceFiles, m.Registry)
		settings.Mirrors = append(settings.Mirrors, mavenMirror{ID: m.ID, Of: m.Of, URL: m.URL})
		if m.LoginError != nil {
			r.warnf("Maven's mirror %s gets no login, since its password is encrypted and %v; write it as ${env.NAME} in settings.xml, and set that variable", m.ID, m.LoginError)
		}
	}
	settings.Mirrors = append(settings.Mirrors, blockPlainHTTP)
	r.Files[contract.MavenSettings], err = xml.MarshalIndent(settings, "", "  ")
	return err
}
