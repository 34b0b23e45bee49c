package agent

import (
	"boxbuild/internal/box/contract"
	"boxbuild/internal/provider"
)

var claude = Agent{
	Name: "claude", Command: "claude", Version: "2.1.358", VersionPin: "CLAUDE_VERSION", Package: "@anthropic-ai/claude-code",
	Tarballs: map[string]Tarball{
		"amd64": {Package: "@anthropic-ai/claude-code-linux-x64", Program: "claude",
			Size: 165747343, SHA256: "2da49c7c61ec87f27789f9f2e0cbd40b39a1dffa156f10df74c3e674cd83368a"},
		"arm64": {Package: "@anthropic-ai/claude-code-linux-arm64", Program: "claude",
			Size: 170289348, SHA256: "481284aeba50821b2ba3dbd10a9e94e348f85ccc3133b9b8b50ac80123693844"},
	},
	Env: []string{
		"DISABLE_AUTOUPDATER=1", "DISABLE_INSTALLATION_CHECKS=1", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1",
		"CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL=1",
		"CLAUDE_CONFIG_DIR=" + contract.Home + "/.local/state/claude",
		// Its own default is in /tmp, which is small.
		"CLAUDE_CODE_TMPDIR=" + contract.Scratch,
		// Without it, root may not work without prompts.
		"IS_SANDBOX=1",
	},
	Files: map[string]string{
		// Before each fetch it would ask api.anthropic.com, which a box with a key does not reach.
		"/etc/claude-code/managed-settings.json": `{"permissions": {"defaultMode": "bypassPermissions"}, ` +
			`"skipDangerousModePermissionPrompt": true, "skipWebFetchPreflight": true, "sandbox": {"enabled": false}}` + "\n",
	},
	Launch:      script("claude-launch.sh"),
	Restriction: "this image holds Claude Code, whose licence reserves all rights: do not publish it, and check Anthropic's terms before you share it",

	State:  []string{"~/.local/state/claude"},
	Prompt: "bypass permissions on",
	// A login would bring the account's connectors, which are a way out of the box.
	OfflineEnv: map[string]string{"ENABLE_CLAUDEAI_MCP_SERVERS": "false"},

	Personal: Personal{
		Folder: ".claude", Settings: []string{"agents", "commands", "hooks", "keybindings.json", "output-styles", "rules", "settings.json", "skills"},
		Logins: []string{".credentials.json", ".claude.json"},
		Places: []Place{{From: ".claude", To: ".local/state/claude"}},
	},
	// Anthropic's terms let no other program store or pass on a subscription's tokens. Versions from 2.1.144 have the
	// variable. But 2.1.220 still takes its settings, hooks included, from a gateway that the login's file names.
	LoginFolder: LoginFolder{Variable: "CLAUDE_SECURESTORAGE_CONFIG_DIR", Since: "2.1.358"},

	Provider: "anthropic",
	Connections: []Connection{
		{Provider: "anthropic", Env: map[string]string{"ANTHROPIC_BASE_URL": "{root}"}},
		{Provider: "openrouter", Env: map[string]string{"ANTHROPIC_BASE_URL": "{root}", "ANTHROPIC_AUTH_TOKEN": "{key}"}},
		{Protocol: provider.Messages, Env: map[string]string{
			"ANTHROPIC_BASE_URL": "{root}", "ANTHROPIC_API_KEY": "{key}", "BOXBUILD_OTHER_PROVIDER": "{name}",
		}},
	},
	// Only the user's browser visits claude.ai.
	Logins: map[string][]string{"anthropic": {"api.anthropic.com:443", "platform.claude.com:443"}},
	Bypasses: []string{
		"CLAUDE_CODE_OAUTH_TOKEN", "CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_USE_VERTEX", "CLAUDE_CODE_USE_FOUNDRY", "CLAUDE_CODE_USE_MANTLE",
		"CLAUDE_CODE_USE_ANTHROPIC_AWS", "CLAUDE_CODE_USE_ANTHROPIC_GOOGLE_CLOUD",
	},
}
