package npm

import (
	"cmp"
	"context"
	"crypto/sha1"
	"crypto/sha512"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"io"
	"net/url"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/git-pkgs/purl"

	"boxbuild/internal/fetch"
	"boxbuild/internal/fetch/web"
	"boxbuild/pins"
)

// Registry is an npm registry.
type Registry struct {
	Web *web.Client
	URL string
}

// RegistryOf returns the registry that a fetcher is set to use for a package.
func RegistryOf(f *fetch.Fetcher, pkg string) Registry {
	index := f.Sources().NPM
	return Registry{Web: f.Web(), URL: cmp.Or(index.Scopes[path.Dir(pkg)], index.URL)}
}

// RegistryName names the registry of a package in a message.
func RegistryName(f *fetch.Fetcher, pkg string) string {
	if scope := path.Dir(pkg); f.Sources().NPM.Scopes[scope] != "" {
		return "the npm registry for " + scope
	}
	return "the npm registry"
}

// input asks for no metadata where the tarball has its usual address. It ignores
// deprecation, since nearly every tree has a deprecated package.
func input(a pins.Artifact) fetch.Input {
	in := Input(a)
	locate := in.Locate
	in.Locate = func(ctx context.Context, f *fetch.Fetcher) ([]fetch.Location, error) {
		places, err := locate(ctx, f)
		for i := range places {
			places[i].Yanked = false
		}
		return places, err
	}
	in.Guess = func(f *fetch.Fetcher) string {
		return web.Join(RegistryOf(f, a.File).URL, a.File+"/-/"+path.Base(a.File)+"-"+a.Version+".tgz")
	}
	return in
}

// Input says how to get the tarball of an artifact, whose File is the package's name.
func Input(a pins.Artifact) fetch.Input {
	return fetch.Input{Artifact: a, Setting: "NPM_CONFIG_REGISTRY", Locate: func(ctx context.Context, f *fetch.Fetcher) ([]fetch.Location, error) {
		release, err := RegistryOf(f, a.File).Release(ctx, a.File, a.Version)
		if err != nil {
			return nil, err
		}
		return []fetch.Location{{URL: release.Tarball, Yanked: release.Deprecated != "", Reason: release.Deprecated}}, nil
	}}
}

// Release is one version of a package.
type Release struct {
	Version string
	// Tarball is an absolute address.
	Tarball string
	// Integrity is a Subresource Integrity value. Old registries give only SHA1.
	Integrity string
	SHA1      string
	// Deprecated is the publisher's warning, if any.
	Deprecated string
}

// Release looks up a version, or a tag such as "latest". One that the registry
// lacks matches web.ErrNotFound.
func (r Registry) Release(ctx context.Context, pkg, version string) (Release, error) {
	// Not every registry serves the document of a single version, so this reads the package's.
	doc, err := r.Package(ctx, pkg, false)
	if err != nil {
		return Release{}, err
	}
	release, err := doc.release(version)
	if err != nil {
		return Release{}, fmt.Errorf("%s: %w", web.Redact(r.address(pkg)), err)
	}
	return release, nil
}

func (r Registry) address(pkg string) string {
	return strings.TrimRight(r.URL, "/") + "/" + url.PathEscape(pkg)
}

// rewriteURL replaces an address of the public registry, which a plain proxy passes on. npm does so too.
func (r Registry) rewriteURL(tarball string) string {
	if file, ok := strings.CutPrefix(tarball, purl.DefaultRegistry("npm")+"/"); ok {
		return strings.TrimRight(r.URL, "/") + "/" + file
	}
	return tarball
}

// Store downloads the tarball into the cache, and checks it.
func (r Release) Store(ctx context.Context, f *fetch.Fetcher) (fetch.Stored, error) {
	stored, err := f.Store(ctx, r.Tarball)
	if err == nil {
		err = r.Verify(stored.Path)
	}
	return stored, err
}

// Verify checks a downloaded tarball against the registry's own digest.
func (r Release) Verify(file string) error {
	f, err := os.Open(file)
	if err != nil {
		return err
	}
	defer func() { _ = f.Close() }()
	hash, stated, spell := sha1.New(), []string{strings.ToLower(r.SHA1)}, hex.EncodeToString
	if strings.Contains(r.Integrity, "sha512-") {
		hash, stated = sha512.New(), strings.Fields(r.Integrity)
		spell = func(sum []byte) string { return "sha512-" + base64.StdEncoding.EncodeToString(sum) }
	}
	if _, err := io.Copy(hash, f); err != nil {
		return err
	}
	if !slices.Contains(stated, spell(hash.Sum(nil))) {
		return fmt.Errorf("%s does not match the digest that the registry states for it; try another registry with NPM_CONFIG_REGISTRY", web.Redact(r.Tarball))
	}
	return nil
}
