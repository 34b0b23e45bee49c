// Package publicroots has the root certificates that Mozilla trusts, and tells
// a host's own certificate authorities from them.
package publicroots

import (
	"crypto/sha256"
	_ "embed"
	"encoding/pem"
	"fmt"
	"strings"

	"golang.org/x/crypto/x509roots/fallback/bundle"

	"boxbuild/internal/files"
)

// retired lists the roots that Mozilla has dropped, and that hosts keep for years.
//
//go:embed retired.txt
var retired string

// PEM returns the public roots. It leaves out those that Mozilla trusts only for
// certificates issued before some date, since a PEM file cannot say so.
func PEM() (roots []byte) {
	for root := range bundle.Roots() {
		if root.Constraint == nil {
			roots = append(roots, encode(root.Certificate)...)
		}
	}
	return roots
}

// Beyond returns the certificates of a host's bundle that are not, and never were,
// public roots. Each comes once, and nothing else of the file does, such as a key.
func Beyond(hostBundle []byte) (own []byte) {
	seen := map[string]bool{}
	for root := range bundle.Roots() {
		seen[fingerprint(root.Certificate)] = true
	}
	for line := range strings.Lines(retired) {
		sum, _, _ := strings.Cut(line, " ")
		seen[sum] = true
	}
	// pem would skip the certificate that follows a byte order mark.
	if text, err := files.Text(hostBundle); err == nil {
		hostBundle = []byte(strings.ReplaceAll(text, "\ufeff", ""))
	}
	for block, rest := pem.Decode(hostBundle); block != nil; block, rest = pem.Decode(rest) {
		if sum := fingerprint(block.Bytes); block.Type == "CERTIFICATE" && !seen[sum] {
			seen[sum] = true
			own = append(own, encode(block.Bytes)...)
		}
	}
	return own
}

func fingerprint(certificate []byte) string { return fmt.Sprintf("%x", sha256.Sum256(certificate)) }

func encode(certificate []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})
}
