package npm

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
	"time"

	"golang.org/x/mod/semver"

	"boxbuild/internal/fetch/web"
)

const (
	// maxMetadata is for a document that is read one release at a time. An agent has thousands.
	maxMetadata = 256 << 20
	// acceptShort asks for the abbreviated metadata, a tenth of the full form, which has no dates.
	acceptShort = "application/vnd.npm.install-v1+json, application/json;q=0.8"
	acceptFull  = "application/json"
)

// Package is what a registry says of all the releases of a package.
type Package struct {
	Tags     map[string]string
	Releases map[string]Release
	// Dates has no entry for a release whose date is missing or unreadable.
	Dates map[string]time.Time
}

// Package reads a package's document. Asking for dates makes it much larger.
func (r Registry) Package(ctx context.Context, name string, dates bool) (doc Package, err error) {
	req := web.Request{URL: r.address(name), Accept: acceptShort, Limit: maxMetadata}
	if dates {
		req.Accept = acceptFull
	}
	err = r.Web.Do(ctx, req, func(resp *web.Response) (err error) {
		if doc, err = r.parsePackage(resp.URL, resp.Body); err != nil {
			return fmt.Errorf("%s: this is not npm metadata (%w); check NPM_CONFIG_REGISTRY", web.Redact(req.URL), err)
		}
		return nil
	})
	return doc, err
}

// release takes a version or a tag.
func (doc Package) release(version string) (Release, error) {
	version = cmp.Or(doc.Tags[version], version)
	release, ok := doc.Releases[version]
	if !ok {
		return Release{}, fmt.Errorf("version %.40q is %w (the latest is %.40q)", version, web.ErrNotFound, doc.Tags["latest"])
	}
	if release.Tarball == "" {
		return Release{}, fmt.Errorf("version %.40q has no usable tarball address", version)
	}
	return release, nil
}

func (r Registry) parsePackage(base *url.URL, body io.Reader) (Package, error) {
	doc := Package{Releases: map[string]Release{}, Dates: map[string]time.Time{}}
	decoder := json.NewDecoder(body)
	readRelease := func(version string) error {
		var v struct {
			// Deprecated is a message, though some registries write a boolean.
			Deprecated any
			Dist       struct{ Tarball, Integrity, Shasum string }
		}
		if err := decoder.Decode(&v); err != nil {
			return err
		}
		release := Release{Version: version, Integrity: v.Dist.Integrity, SHA1: v.Dist.Shasum}
		if tarball, err := base.Parse(v.Dist.Tarball); err == nil && v.Dist.Tarball != "" {
			release.Tarball = r.rewriteURL(tarball.String())
		}
		release.Deprecated, _ = v.Deprecated.(string)
		if v.Deprecated == true {
			release.Deprecated = "deprecated"
		}
		doc.Releases[version] = release
		return nil
	}
	readDate := func(version string) error {
		// The entry "unpublished" is an object.
		var value any
		err := decoder.Decode(&value)
		if date, bad := time.Parse(time.RFC3339, fmt.Sprint(value)); bad == nil {
			doc.Dates[version] = date
		}
		return err
	}
	err := eachMember(decoder, func(key string) error {
		switch key {
		case "dist-tags":
			return decoder.Decode(&doc.Tags)
		case "versions":
			return eachMember(decoder, readRelease)
		case "time":
			return eachMember(decoder, readDate)
		}
		return decoder.Decode(new(json.RawMessage))
	})
	return doc, err
}

// eachMember calls read with each key of an object, or of none for a null. read must decode the value.
func eachMember(decoder *json.Decoder, read func(key string) error) error {
	if start, err := decoder.Token(); err != nil || start == nil {
		return err
	} else if start != json.Delim('{') {
		return errors.New("an object is missing")
	}
	for decoder.More() {
		key, err := decoder.Token()
		if err != nil {
			return err
		}
		if err := read(fmt.Sprint(key)); err != nil {
			return err
		}
	}
	_, err := decoder.Token()
	return err
}

// Compare orders two versions as npm does. One that is malformed is below all others.
func Compare(a, b string) int { return semver.Compare("v"+a, "v"+b) }

// IsStable reports whether a version is well-formed, and no prerelease.
func IsStable(version string) bool {
	return exactVersion().MatchString(version) && semver.IsValid("v"+version) && semver.Prerelease("v"+version) == ""
}
