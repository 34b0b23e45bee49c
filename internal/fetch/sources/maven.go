package sources

import (
	"encoding/xml"
	"fmt"
	"io"
	"slices"
	"strings"

	"boxbuild/internal/fetch/web"
	"boxbuild/internal/text"
)

// A MavenMirror stands in for some of Maven's repositories.
type MavenMirror struct {
	Registry
	ID string
	// Of is its mirrorOf, such as "central" or "*".
	Of string
	// LoginError says why its password could not be decrypted.
	LoginError error
}

// OfCentral reports whether it replaces the default repository.
func (m MavenMirror) OfCentral() bool {
	patterns := strings.Split(strings.ReplaceAll(m.Of, " ", ""), ",")
	return !slices.Contains(patterns, "!central") &&
		slices.ContainsFunc(patterns, func(p string) bool { return p == "central" || p == "*" || p == "external:*" })
}

type mavenSettings struct {
	Mirrors []struct {
		ID      string `xml:"id"`
		Of      string `xml:"mirrorOf"`
		URL     string `xml:"url"`
		Blocked string `xml:"blocked"`
	} `xml:"mirrors>mirror"`
	Servers []struct {
		ID       string `xml:"id"`
		User     string `xml:"username"`
		Password string `xml:"password"`
	} `xml:"servers>server"`
}

var mavenVariable = text.Regexp(`\$\{env\.([^}]+)\}`)

// Maven returns the mirrors of ~/.m2/settings.xml, in its order, with the logins of their servers.
func (h Host) Maven() (mirrors []MavenMirror, err error) {
	path := h.home(".m2/settings.xml")
	var settings mavenSettings
	if err := h.readXML(path, &settings); err != nil {
		return nil, err
	}
	expand := func(s string) string {
		return mavenVariable().ReplaceAllStringFunc(strings.TrimSpace(s), func(ref string) string {
			return h.getenv(mavenVariable().FindStringSubmatch(ref)[1])
		})
	}
	for _, found := range settings.Mirrors {
		if expand(found.Blocked) == "true" || isLocal(expand(found.URL)) {
			continue
		}
		m := MavenMirror{ID: expand(found.ID), Of: expand(found.Of)}
		if m.Registry, err = NewRegistry(expand(found.URL), path); err != nil {
			return nil, err
		}
		for _, server := range settings.Servers {
			if expand(server.ID) != m.ID || expand(server.User) == "" {
				continue
			}
			password, err := h.mavenPassword(expand(server.Password))
			if m.LoginError = err; err == nil {
				m.logIn(web.Basic(expand(server.User), password))
			}
		}
		mirrors = append(mirrors, m)
	}
	return mirrors, nil
}

// readXML leaves into as it is for a file that counts as empty.
func (h Host) readXML(path string, into any) error {
	content, err := h.readConfig(path)
	if err != nil || strings.TrimSpace(content) == "" {
		return err
	}
	decoder := xml.NewDecoder(strings.NewReader(content))
	// It is text by now, whatever encoding it declares.
	decoder.CharsetReader = func(_ string, r io.Reader) (io.Reader, error) { return r, nil }
	if decoder.Decode(into) != nil {
		// The parser's error may quote a password.
		line, _ := decoder.InputPos()
		return fmt.Errorf("%s is not valid XML at line %d", path, line)
	}
	return nil
}
