package toolchain

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/box/gateway"
	"boxbuild/internal/fetch/web"
)

const pathToken, maskedToken = "h7KqW2mZpX4vLb9N", "xxxxxxxxxxxxxxxx"

func TestNoSettingOrSourceHasAPathsToken(t *testing.T) {
	files := table{}
	for name, content := range company {
		files[name] = strings.ReplaceAll(content, ".example/", ".example/"+pathToken+"/")
	}
	hostWith(t, files, companyEnv)
	r := Find(Options{Toolchains: every})
	require.Greater(t, strings.Count(fmt.Sprintf("%s %s", r.Env, r.Files), pathToken), 10)
	r.HideTokens([]string{t.TempDir()})
	assert.NotContains(t, fmt.Sprintf("%s %s %s", r.Env, r.Files, loginsOf(r)), pathToken)
	assert.Equal(t, "https://py.example/"+maskedToken+"/simple", r.Env["PIP_INDEX_URL"])

	planned := gateway.Source{Kind: gateway.SourceNPM, URL: "https://npm.example/" + maskedToken + "/team"}
	logins := []web.Credential{{Prefix: planned.URL, Authorization: "Bearer s3cret-team", Real: "https://npm.example/" + pathToken + "/team"}}
	assert.Contains(t, r.Sources, Source{planned, logins})
	assert.Equal(t, logins, Logins([]gateway.Source{planned}, nil))
}

func TestATokenStaysOnlyIfALockOfTheProjectHasIt(t *testing.T) {
	index := "https://py.example/" + pathToken + "/simple"
	home := hostWith(t, table{"locked/api/uv.lock": index, "linked/.env": index, "elsewhere/uv.lock": index}, table{"PIP_INDEX_URL": index})
	require.NoError(t, os.Symlink(".env", home+"/linked/uv.lock"))
	require.NoError(t, os.Symlink("../elsewhere", home+"/linked/api"))
	for folder, stays := range map[string]bool{"/locked": true, "/linked": false, "/gone": false} {
		r := Find(Options{})
		r.HideTokens([]string{home + folder})
		assert.Equal(t, stays, r.Env["PIP_INDEX_URL"] == index, folder)
	}
}
