package sbom_test

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/git-pkgs/purl"
	spdxjson "github.com/spdx/tools-golang/json"
	"github.com/spdx/tools-golang/spdx"
	"github.com/spdx/tools-golang/spdxlib"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/sbom"
	"boxbuild/pins"
)

func realBox(t *testing.T) pins.Box {
	box, err := pins.Lookup(pins.DefaultBox, pins.AMD64)
	require.NoError(t, err)
	return box
}

// write returns the valid document, and each component's hash by its purl.
func write(t *testing.T, box pins.Box) (string, *spdx.Document, map[string]string) {
	var out bytes.Buffer
	require.NoError(t, sbom.Write(&out, box, "boxbuild:tag"))
	doc, err := spdxjson.Read(bytes.NewReader(out.Bytes()))
	require.NoError(t, err)
	require.NoError(t, spdxlib.ValidateDocument(doc))
	hashes, ids := map[string]string{}, map[spdx.ElementID]bool{}
	for _, p := range doc.Packages[1:] {
		assert.Regexp(t, `^[A-Za-z0-9.-]+$`, p.PackageSPDXIdentifier)
		assert.False(t, ids[p.PackageSPDXIdentifier], p.PackageSPDXIdentifier)
		ids[p.PackageSPDXIdentifier] = true
		locator := p.PackageExternalReferences[0].Locator
		parsed, err := purl.Parse(locator)
		require.NoError(t, err)
		assert.Equal(t, p.PackageName, parsed.Name)
		hashes[locator] = p.PackageChecksums[0].Value
	}
	return out.String(), doc, hashes
}

func TestTheRealBox(t *testing.T) {
	box := realBox(t)
	text, doc, hashes := write(t, box)
	assert.Len(t, hashes, len(box.Debs)+len(box.Devtools)+len([]string{"busybox", "pip", "uv", "opencode", "harness"}))
	for _, deb := range box.Debs {
		locator := purl.New("deb", "debian", string(deb.Name), deb.Version, map[string]string{"arch": deb.Arch, "distro": "debian-13"})
		assert.Equal(t, deb.SHA256, hashes[locator.String()], deb.Name)
	}
	for _, wheel := range box.Devtools {
		assert.Equal(t, wheel.SHA256, hashes["pkg:pypi/"+wheel.Name+"@"+wheel.Version], wheel.Name)
	}
	assert.Equal(t, box.Opencode.SHA256, hashes["pkg:npm/opencode-linux-x64@"+string(box.Opencode.Version)])
	assert.Equal(t, box.Harness.Commit, hashes["pkg:github/teterkin/opencode-harness@"+box.Harness.Commit])
	assert.NotContains(t, text, "://")

	box.Debs = slices.Clone(box.Debs)
	slices.Reverse(box.Debs)
	again, _, _ := write(t, box)
	assert.Equal(t, text, again)

	box.Opencode.Version = "0.0.1"
	_, bumped, _ := write(t, box)
	assert.NotEqual(t, doc.DocumentNamespace, bumped.DocumentNamespace)
	assert.Equal(t, doc.CreationInfo.Created, bumped.CreationInfo.Created)
}

func TestOtherBoxes(t *testing.T) {
	box, hash := realBox(t), strings.Repeat("ab", 32)
	box.Base, box.Harness = "registry.example:5000/library/ubuntu:24.04@sha256:"+hash, pins.Harness{Kind: pins.HarnessStarter, SHA256: hash}
	_, _, hashes := write(t, box)
	assert.Equal(t, hash, hashes["pkg:generic/starter-harness@"+hash])
	assert.Equal(t, hash, hashes[purl.New("oci", "", "ubuntu", "sha256:"+hash, map[string]string{"tag": "24.04"}).String()])

	box.Harness = pins.Harness{Kind: pins.HarnessNone, SHA256: hash}
	text, _, _ := write(t, box)
	assert.NotContains(t, text, "harness")

	box.Opencode.SHA256 = ""
	assert.ErrorContains(t, sbom.Write(io.Discard, box, "x"), "opencode-linux-x64 has no hash")
	box.Debs = nil
	assert.ErrorContains(t, sbom.Write(io.Discard, box, "x"), "not resolved")
}

func TestServiceImagesRunBesideTheBox(t *testing.T) {
	box, hash := realBox(t), strings.Repeat("ab", 32)
	box.ServiceImages = []pins.ServiceImage{
		{Name: "my_db", Ref: "postgres:17", Digest: "sha256:" + hash},
		{Name: "search", Ref: "registry.example:5000/team/search@sha256:" + hash, Digest: "sha256:" + hash},
	}
	text, doc, hashes := write(t, box)
	for name, qualifiers := range map[string]map[string]string{
		"postgres": {"repository_url": "docker.io/library/postgres", "tag": "17"},
		"search":   {"repository_url": "registry.example:5000/team/search"},
	} {
		assert.Equal(t, hash, hashes[purl.New("oci", "", name, "sha256:"+hash, qualifiers).String()], name)
	}
	var related []string
	for _, r := range doc.Relationships {
		if line := fmt.Sprint(r.RefA.ElementRefID, " ", r.Relationship, " ", r.RefB.ElementRefID); strings.Contains(line, "serviceX3A") {
			related = append(related, line)
		}
	}
	assert.Equal(t, []string{"serviceX3AmyX5Fdb RUNTIME_DEPENDENCY_OF image", "serviceX3Asearch RUNTIME_DEPENDENCY_OF image"}, related)

	slices.Reverse(box.ServiceImages)
	again, _, _ := write(t, box)
	assert.Equal(t, text, again)
}
