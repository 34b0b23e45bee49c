package publicroots

import (
	"crypto/x509"
	"encoding/pem"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/x509roots/fallback/bundle"
	"golang.org/x/text/encoding/unicode"
)

func TestPEMLeavesOutRootsWithConstraints(t *testing.T) {
	roots := string(PEM())
	assert.True(t, x509.NewCertPool().AppendCertsFromPEM([]byte(roots)))
	for root := range bundle.Roots() {
		assert.Equal(t, root.Constraint == nil, strings.Contains(roots, string(encode(root.Certificate))))
		assert.Empty(t, Beyond(encode(root.Certificate)))
	}
}

func TestBeyondKeepsOnlyAHostsOwnCertificates(t *testing.T) {
	dropped, err := os.ReadFile("testdata/retired-root.pem")
	require.NoError(t, err)
	require.NotContains(t, string(PEM()), string(dropped))
	first, second := encode([]byte("a company's")), encode([]byte("a proxy's"))
	key := pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: []byte("secret")})
	clean := string(slices.Concat(first, []byte("# a comment\n"), PEM(), dropped, key, second, first))
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	require.NoError(t, err)

	for name, saved := range map[string]string{
		"clean": clean, "BOM": "\ufeff" + clean, "CRLF": strings.ReplaceAll(clean, "\n", "\r\n"), "UTF-16": wide,
		"joined from files with a BOM": string(PEM()) + "\ufeff" + clean,
	} {
		assert.Equal(t, string(first)+string(second), string(Beyond([]byte(saved))), name)
	}
}
