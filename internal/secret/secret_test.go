package secret

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheList(t *testing.T) {
	key := "-----BEGIN OPENSSH " + "PRIVATE KEY-----\r\n" + strings.Repeat("Ab0+", 20)
	certificate := "-----BEGIN CERTIFICATE-----\n" + strings.Repeat("Ab0+", 20)
	type file struct{ name, content string }
	cases := map[file]bool{
		{"tls/server.pem", key}: true, {"tls/ca.pem", certificate}: false,
		{"deploy_key", key}: true, {"src/hotkey", "main"}: false, {"id_generator.py", "import os"}: false,
		{"paired", key}: true, {"unpaired", key}: false,
		{"shop-0123456789ab.json", `{"private_key": "` + strings.ReplaceAll(key, "\r\n", `\n`) + `"}`}: true,
		{"i18n/credentials.json", `{"title": "Log in"}`}:                                               false,
		{"client_secret_1.json", `{"installed":{"client_secret":"abc"}}`}:                              true,
		{"a/.yarnrc.yml", "npmAuthToken: abc"}:                                                         true,
		{"b/.yarnrc.yml", "npmAuthToken: \"${NPM_TOKEN}\"\nnodeLinker: pnp"}:                           false,
		{"a/pip.conf", "[global]\r\nindex-url = https://me:abc@example.com/simple\r\n"}:                true,
		{"b/pip.conf", "[global]\nindex-url = https://example.com/simple"}:                             false,
		{"a/settings.xml", "<password>abc</password>"}:                                                 true,
		{"b/settings.xml", "<password>${env.PASSWORD}</password>"}:                                     false,
		{"NuGet.Config", `<add key="ClearTextPassword" value="abc" />`}:                                true,
		{"a/.bundle/config", `BUNDLE_GEMS__EXAMPLE__COM: "me:abc"`}:                                    true,
		{"b/.bundle/config", `BUNDLE_PATH: "vendor/bundle"`}:                                           false,
	}
	for name := range strings.FieldsSeq(`.env .env.local backend/.env prod.env prod.env.bak .env~ .ENV .npmrc .netrc .aws/credentials
		a/.kube/config terraform.tfstate terraform.tfstate.backup .terraform/terraform.tfstate prod.tfvars keys/id_ed25519 config/master.key`) {
		cases[file{name, "x"}] = true
	}
	for name := range strings.FieldsSeq(`.env.example .env.local.sample example.env env.py src/vite-env.d.ts id_ed25519.pub a/config
		.terraform.tfstate.lock.info node_modules/x/.npmrc .venv/lib/python3/site-packages/x/test.key`) {
		cases[file{name, "x"}] = false
	}
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(dir+"/paired.pub", nil, 0o600))
	for f, want := range cases {
		path := filepath.Join(dir, f.name)
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
		require.NoError(t, os.WriteFile(path, []byte(f.content), 0o600))
		assert.Equal(t, want, Listed(f.name, path), f.name)
		if f.name != "paired" {
			_, found := Candidate(filepath.Base(f.name))
			assert.True(t, found || !want, "a walk would miss %s", f.name)
		}
	}
	name, _ := Candidate("paired.pub")
	assert.Equal(t, "paired", name)
}
