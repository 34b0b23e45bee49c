package web_test

import (
	"encoding/base64"
	"encoding/hex"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"

	"boxbuild/internal/fetch/web"
)

func TestAPathsTokensAreToldFromItsNames(t *testing.T) {
	for path, want := range map[string][]string{
		"/artifactory/api/pypi/pypi-remote-cache/simple":      nil,
		"/Acme/MyTeamProject/_packaging/PROD_2024_feed/npm":   nil,
		"/api/v4/projects/48151623/packages/pypi/simple":      nil,
		"/Web%20Shop%20Team/python3-releases/distributions":   nil,
		"/h7KqW2mZpX4vLb9N/acme/shop/python/simple":           {"h7KqW2mZpX4vLb9N"},
		"/F/feed/auth/3f2504e0-4f89-41d3-9a0c-0305e82c3301":   {"3f2504e0-4f89-41d3-9a0c-0305e82c3301"},
		"/t/eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxMjM0In0/channel": {"eyJhbGciOiJIUzI1NiJ9", "eyJzdWIiOiIxMjM0In0"},
	} {
		assert.ElementsMatch(t, want, web.PathTokens("https://h7KqW2mZpX4vLb9N.example"+path), path)
	}
}

func TestRandomTokensAreFound(t *testing.T) {
	random, missed := rand.NewChaCha8([32]byte{}), 0
	for range 10_000 {
		raw := make([]byte, 12)
		_, _ = random.Read(raw)
		for _, token := range []string{base64.RawURLEncoding.EncodeToString(raw), hex.EncodeToString(raw)} {
			if len(web.PathTokens("https://host/"+token)) == 0 {
				missed++
			}
		}
	}
	assert.Less(t, missed, 20, "of 20,000")
}
