package agent

import (
	"boxbuild/internal/box/contract"
	"boxbuild/internal/provider"
)

var codex = Agent{
	Name: "codex", Command: "codex", Version: "0.177.3", VersionPin: "CODEX_VERSION", Package: "@openai/codex",
	Tarballs: map[string]Tarball{
		"amd64": {Package: "@openai/codex", Suffix: "-linux-x64", Program: "vendor/x86_64-unknown-linux-musl/bin/codex",
			Size: 156489197, SHA256: "1f073be2c74e5e2377e7e0590ba428b1638f38e22939bc1796f8d9040187c008"},
		"arm64": {Package: "@openai/codex", Suffix: "-linux-arm64", Program: "vendor/aarch64-unknown-linux-musl/bin/codex",
			Size: 158888667, SHA256: "b0e25a0111b6302ede307ce9736daa7623c88cfe174dab345d0a94f6840a91dd"},
	},
	Env:    []string{"CODEX_HOME=" + contract.Home + "/.local/state/codex"},
	Links:  map[string]string{"/etc/codex/config.toml": "/tmp/.boxbuild-codex.toml"},
	Launch: script("codex-launch.sh"),

	State:       []string{"~/.local/state/codex"},
	TaskCommand: "exec",
	Prompt:      "Ask Codex to do anything",

	Personal: Personal{
		Folder: ".codex", Settings: []string{"agents", "config.toml", "hooks.json", "prompts", "rules", "skills"},
		Logins: []string{"auth.json", ".credentials.json"},
		Places: []Place{{From: ".codex", To: ".local/state/codex"}},
	},
	SharedLogin: SharedLogin{File: ".local/state/codex/auth.json", Form: "one", Fields: []string{
		"auth_mode", "OPENAI_API_KEY", "last_refresh", "tokens.id_token", "tokens.access_token", "tokens.refresh_token", "tokens.account_id",
	}},

	Provider: "openai",
	Connections: []Connection{
		{Protocol: provider.Responses, Env: map[string]string{"BOXBUILD_CODEX_URL": "{url}", "BOXBUILD_CODEX_KEY": "{variable}"}},
	},
	Logins: map[string][]string{"openai": openAILogin},
	Reads:  []string{"GET raw.githubusercontent.com/openai/codex/main/announcement_tip.toml"},
}

// openAILogin serves a ChatGPT account, and a key that was typed into the agent.
var openAILogin = []string{"auth.openai.com:443", "chatgpt.com:443", "api.openai.com:443"}
