package sources

import (
	"cmp"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/git-pkgs/purl"

	"boxbuild/internal/fetch/web"
)

// Ruby is what Bundler and gem are set to use.
type Ruby struct {
	// Mirror is Bundler's for the default registry. Its URL is empty if there is none.
	Mirror Registry
	// Sources are gem's, if the host names any.
	Sources []Registry
}

// BundlerMirrorKey is the variable, and the key in Bundler's file, for a mirror of the default registry.
func BundlerMirrorKey() string {
	return bundlerKey("mirror." + strings.TrimPrefix(purl.DefaultRegistry("gem"), "https://"))
}

func bundlerKey(name string) string {
	return "BUNDLE_" + strings.ToUpper(strings.NewReplacer(".", "__", "-", "___").Replace(name))
}

// Ruby reads Bundler's variables, the user's settings of it, and ~/.gemrc.
func (h Host) Ruby() (r Ruby, err error) {
	path := h.home(".bundle/config")
	if home := h.getenv("BUNDLE_USER_HOME"); home != "" {
		path = filepath.Join(home, "config")
	}
	path = cmp.Or(h.getenv("BUNDLE_USER_CONFIG"), path)
	var bundler map[string]string
	var gem struct {
		Sources []string `yaml:":sources"`
	}
	if err := cmp.Or(h.readYAML(path, &bundler), h.readYAML(h.home(".gemrc"), &gem)); err != nil {
		return r, err
	}
	get := func(key string) string { return cmp.Or(h.getenv(key), bundler[key]) }
	mirror := cmp.Or(get(bundlerKey("mirror.all")), get(bundlerKey("mirror."+purl.DefaultRegistry("gem")+"/")), get(BundlerMirrorKey()))
	if !isLocal(mirror) {
		if r.Mirror, err = NewRegistry(mirror, "Bundler's mirror"); err != nil {
			return r, err
		}
		u, _ := web.Parse(r.Mirror.URL)
		if login := cmp.Or(get(bundlerKey(r.Mirror.URL+"/")), get(bundlerKey(u.Hostname()))); login != "" && r.Mirror.Logins == nil {
			login, _ = url.PathUnescape(login)
			user, password, _ := strings.Cut(login, ":")
			r.Mirror.logIn(web.Basic(user, password))
		}
	}
	for _, address := range slices.DeleteFunc(gem.Sources, isLocal) {
		source, err := NewRegistry(address, h.home(".gemrc"))
		if err != nil {
			return r, err
		}
		r.Sources = append(r.Sources, source)
	}
	return r, nil
}
