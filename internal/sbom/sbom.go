// Package sbom writes a box's pins as an SPDX 2.3 document. The same pins give
// the same bytes, so the document holds no clock time and no mirror's address.
package sbom

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"time"

	spdxjson "github.com/spdx/tools-golang/json"
	"github.com/spdx/tools-golang/spdx/v2/common"
	spdx "github.com/spdx/tools-golang/spdx/v2/v2_3"

	"boxbuild/pins"
)

const (
	noAssertion = "NOASSERTION"
	imageID     = common.ElementID("image")
)

// Write writes the SBOM of the image that was built from box, as JSON.
func Write(w io.Writer, box pins.Box, imageRef string) error {
	if len(box.Debs) == 0 {
		return fmt.Errorf("the apt packages of %s are not resolved, so its SBOM would lack them; lock them with `make pins ARGS='--box %[1]s'`", box.Name)
	}
	doc := &spdx.Document{
		SPDXVersion:    spdx.Version,
		DataLicense:    spdx.DataLicense,
		SPDXIdentifier: "DOCUMENT",
		DocumentName:   imageRef,
		CreationInfo: &spdx.CreationInfo{
			Creators: []common.Creator{{CreatorType: "Tool", Creator: "boxbuild"}},
			Created:  lockedAt(box).Format(time.RFC3339),
		},
		Packages: []*spdx.Package{{
			PackageName: imageRef, PackageSPDXIdentifier: imageID,
			PackageDownloadLocation: noAssertion, PrimaryPackagePurpose: "CONTAINER",
			PackageDescription: fmt.Sprintf("The %s box for %s", box.Name, box.Platform),
		}},
		Relationships: []*spdx.Relationship{relate("DOCUMENT", common.TypeRelationshipDescribe, imageID)},
	}
	// The image holds no code of artifacts that are only listed, such as the stacks.
	artifacts := slices.DeleteFunc(box.Artifacts(), func(a pins.Artifact) bool { return a.Role == pins.Listed })
	slices.SortFunc(artifacts, func(a, b pins.Artifact) int { return cmp.Compare(elementID(a.ID), elementID(b.ID)) })
	for _, a := range artifacts {
		p, err := describe(a)
		if err != nil {
			return err
		}
		doc.Packages, doc.Relationships = append(doc.Packages, p), append(doc.Relationships, relationships(a, artifacts)...)
	}
	var err error
	if doc.DocumentNamespace, err = namespace(doc); err != nil {
		return err
	}
	return spdxjson.Write(doc, w, spdxjson.Indent("  "), spdxjson.EscapeHTML(false))
}

// lockedAt replaces the time of creation with the newest snapshot that the box uses.
func lockedAt(box pins.Box) time.Time {
	var newest string
	for _, a := range box.Artifacts() {
		newest = max(newest, a.Snapshot)
	}
	if at, err := time.Parse("20060102T150405Z", newest); err == nil {
		return at
	}
	return time.Unix(0, 0).UTC()
}

// namespace is a version 8 UUID of the content. SPDX wants a URI that is
// unique to the document, and this one claims nobody's domain.
func namespace(doc *spdx.Document) (string, error) {
	content, err := json.Marshal(doc)
	if err != nil {
		return "", err
	}
	id := sha256.Sum256(content)
	id[6], id[8] = id[6]&0x0f|0x80, id[8]&0x3f|0x80
	return fmt.Sprintf("urn:uuid:%x-%x-%x-%x-%x", id[0:4], id[4:6], id[6:8], id[8:10], id[10:16]), nil
}

func relate(a common.ElementID, how string, b common.ElementID) *spdx.Relationship {
	return &spdx.Relationship{RefA: common.DocElementID{ElementRefID: a}, Relationship: how, RefB: common.DocElementID{ElementRefID: b}}
}
