// Package npm reads releases from an npm registry, and checks their tarballs.
package npm

import (
	"context"
	"crypto/sha1"
	"crypto/sha512"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/git-pkgs/purl"

	"boxbuild/internal/web"
)

const (
	maxMetadata = 64 << 20
	// accept asks for the abbreviated metadata, a tenth of the full form.
	accept = "application/vnd.npm.install-v1+json, application/json;q=0.8"
)

// Registry is an npm registry.
type Registry struct {
	Web *web.Client
	URL string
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
	root := strings.TrimRight(r.URL, "/") + "/"
	// Not every registry serves the document of a single version, so this reads the package's.
	req := web.Request{URL: root + url.PathEscape(pkg), Accept: accept, Limit: maxMetadata}
	var release Release
	err := r.Web.Do(ctx, req, func(resp *web.Response) error {
		body, err := io.ReadAll(resp.Body)
		if err != nil {
			return err
		}
		if release, err = parseRelease(resp.URL, body, version); err != nil {
			return fmt.Errorf("%s: %w", web.Redact(req.URL), err)
		}
		// A plain proxy passes on the public registry's addresses. npm, too, replaces them.
		if file, ok := strings.CutPrefix(release.Tarball, purl.DefaultRegistry("npm")+"/"); ok {
			release.Tarball = root + file
		}
		return nil
	})
	return release, err
}

func parseRelease(base *url.URL, body []byte, version string) (Release, error) {
	var doc struct {
		Tags     map[string]string `json:"dist-tags"`
		Versions map[string]struct {
			// Deprecated is a message, though some registries write a boolean.
			Deprecated any
			Dist       struct{ Tarball, Integrity, Shasum string }
		}
	}
	if err := json.Unmarshal(body, &doc); err != nil {
		return Release{}, fmt.Errorf("this is not npm metadata (%w); check NPM_CONFIG_REGISTRY", err)
	}
	if tagged, ok := doc.Tags[version]; ok {
		version = tagged
	}
	v, ok := doc.Versions[version]
	if !ok {
		return Release{}, fmt.Errorf("version %.40q is %w (the latest is %.40q)", version, web.ErrNotFound, doc.Tags["latest"])
	}
	tarball, err := base.Parse(v.Dist.Tarball)
	if err != nil || v.Dist.Tarball == "" {
		return Release{}, fmt.Errorf("version %.40q has no usable tarball address", version)
	}
	release := Release{Version: version, Tarball: tarball.String(), Integrity: v.Dist.Integrity, SHA1: v.Dist.Shasum}
	if release.Deprecated, _ = v.Deprecated.(string); v.Deprecated == true {
		release.Deprecated = "deprecated"
	}
	return release, nil
}

// Verify checks a downloaded tarball against the registry's own digest.
func (r Release) Verify(path string) error {
	f, err := os.Open(path)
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
