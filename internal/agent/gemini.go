package agent

import (
	"boxbuild/internal/box/contract"
	"boxbuild/internal/provider"
)

var gemini = Agent{
	Name: "gemini", Command: "gemini", Version: "0.72.0", VersionPin: "GEMINI_VERSION", Package: "@google/gemini-cli",
	Tarballs:  map[string]Tarball{"amd64": geminiBundle, "arm64": geminiBundle},
	NeedsNode: true,
	Files: map[string]string{
		"/etc/gemini-cli/settings.json": `{"general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false}}` + "\n",
		"/etc/gemini-cli/system-defaults.json": `{"security": {"auth": {"selectedType": "${BOXBUILD_GEMINI_AUTH}"}}, ` +
			`"context": {"fileName": ["GEMINI.md", "BOXBUILD.md"]}, "privacy": {"usageStatisticsEnabled": false}, ` +
			`"ide": {"hasSeenNudge": true}}` + "\n",
	},
	Env:    []string{"GEMINI_CLI_HOME=" + contract.Home + "/.local/state/gemini", "GEMINI_CLI_TRUST_WORKSPACE=true"},
	Launch: script("gemini-launch.sh"),

	State:       []string{"~/.local/state/gemini"},
	TaskCommand: "-p",
	Prompt:      "Type your message",

	Personal: Personal{
		Folder: ".gemini", Settings: []string{"agents", "commands", "hooks", "policies", "settings.json", "skills"},
		Logins: []string{"oauth_creds.json", "google_accounts.json", "gemini-credentials.json", "mcp-oauth-tokens", "a2a-oauth-tokens"},
		Places: []Place{{From: ".gemini", To: ".local/state/gemini/.gemini"}, {From: ".agents", To: ".local/state/gemini/.agents"}},
	},
	SharedLogin: SharedLogin{File: ".local/state/gemini/.gemini/oauth_creds.json", Form: "one", Fields: []string{
		"access_token", "refresh_token", "id_token", "token_type", "scope", "expiry_date",
	}},

	Provider: "google",
	Connections: []Connection{
		{Protocol: provider.Gemini, Env: map[string]string{
			"GOOGLE_GEMINI_BASE_URL": "{root}", "GOOGLE_GENAI_API_VERSION": "{version}", "GEMINI_API_KEY": "{key}",
		}},
	},
	// It also asks www.googleapis.com for the account's address. That host takes uploads to any bucket, so it is left out.
	Logins:   map[string][]string{"google": {"oauth2.googleapis.com:443", "cloudcode-pa.googleapis.com:443", "generativelanguage.googleapis.com:443"}},
	Bypasses: []string{"GOOGLE_GENAI_USE_VERTEXAI", "GOOGLE_GENAI_USE_GCA", "GEMINI_CLI_USE_COMPUTE_ADC"},
}

// geminiBundle needs no other package. Its optional ones, for a keyring and a pseudo-terminal, are left out.
var geminiBundle = Tarball{Package: "@google/gemini-cli", Program: "bundle/gemini.js",
	Size: 20922816, SHA256: "ab9914c5947dd013afa8d8d9177d2950f3149a0ba7a211dcb2ea79ee97f3a236"}
