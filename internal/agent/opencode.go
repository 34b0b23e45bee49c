package agent

import (
	"boxbuild/internal/box/contract"
	"boxbuild/internal/provider"
)

var opencode = Agent{
	Name: "opencode", Command: "opencode", Major: "1", VersionPin: "OPENCODE_VERSION", Package: "opencode-ai",
	Tarballs: map[string]Tarball{
		"amd64": {Package: "opencode-linux-x64", Program: "bin/opencode"},
		"arm64": {Package: "opencode-linux-arm64", Program: "bin/opencode"},
	},
	ProgramOnly: true,
	Env:         []string{"OPENCODE_DISABLE_AUTOUPDATE=1"},
	Config:      contract.Home + "/.config/opencode",

	ConfigOverrides: []string{contract.Home + "/.opencode"},

	BatchWords: []string{
		"-h", "--help", "-v", "--version", "--get-yargs-completions",
		"acp", "agent", "auth", "completion", "console", "db", "debug", "export", "generate", "github", "import",
		"mcp", "models", "plug", "plugin", "providers", "run", "serve", "session", "stats", "uninstall", "upgrade", "web",
	},
	TaskCommand: "run",
	Attach:      script("opencode-attach.sh"),
	AttachPort:  14096,
	Prompt:      "Ask anything",
	IdleMemory:  800,
	Probes: map[string]string{
		"harness":       script("opencode-check-harness.sh"),
		"history-write": script("opencode-check-history-write.sh"),
		"history-read":  script("opencode-check-history-read.sh"),
	},
	InstallsFromNPM: true,
	// It has a list of models built in.
	OfflineEnv: map[string]string{"OPENCODE_DISABLE_MODELS_FETCH": "1"},

	Settings:    opencodeSettings,
	Confinement: opencodeConfinement,
	Personal:    opencodePersonal,
	SharedLogin: opencodeLogin,
	Connections: []Connection{
		{Provider: "opencode", Settings: map[string]string{opencodeURL: "{url}", "provider/opencode-go/options/baseURL": "{sibling}"}},
		{Provider: "anthropic", Settings: map[string]string{opencodeURL: "{url}"}},
		{Provider: "openai", Settings: map[string]string{opencodeURL: "{url}"}},
		{Provider: "openrouter", Settings: map[string]string{opencodeURL: "{url}"}},
		{Provider: "google", Settings: map[string]string{opencodeURL: "{url}"}, Env: map[string]string{"GOOGLE_GENERATIVE_AI_API_KEY": "{key}"}},
		opencodeLibrary(provider.Chat, "@ai-sdk/openai-compatible"),
		opencodeLibrary(provider.Responses, "@ai-sdk/openai"),
		opencodeLibrary(provider.Messages, "@ai-sdk/anthropic"),
		opencodeLibrary(provider.Gemini, "@ai-sdk/google"),
	},
	// For the other providers it takes a key, which the gateway passes on.
	Logins: map[string][]string{"opencode": {"opencode.ai:443"}, "openai": openAILogin},
}

const opencodeURL = "provider/{name}/options/baseURL"

// opencodeLibrary declares a provider that opencode does not know, with a library that it has built in.
func opencodeLibrary(protocol provider.Protocol, library string) Connection {
	return Connection{Protocol: protocol, Settings: map[string]string{
		opencodeURL: "{url}", "provider/{name}/npm": library, "provider/{name}/options/apiKey": "{env:{variable}}",
	}}
}
