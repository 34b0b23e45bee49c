package agent

import "boxbuild/internal/box/contract"

var opencode2 = Agent{
	Name: "opencode2", Command: "opencode", Major: "2", Version: "2.2.5", VersionPin: "OPENCODE_VERSION", Package: "@opencode/cli",
	Tarballs: map[string]Tarball{
		// The baseline build also runs on a processor without AVX2.
		"amd64": {Package: "@opencode/cli-linux-x64-baseline", Program: "bin/opencode",
			Size: 118637337, SHA256: "873856acbaa71c5ed8df6433e312dfa0c82a86e2cddfb9d80f0a31123a917a08"},
		"arm64": {Package: "@opencode/cli-linux-arm64", Program: "bin/opencode",
			Size: 117223869, SHA256: "f8c5a82075fede9b5b044ed6c8a6d13ad807a7e62caea1cd0a878adef49eb053"},
	},
	Env:    opencode.Env,
	Config: opencode.Config,

	ConfigOverrides: opencode.ConfigOverrides,

	Launch: script("opencode2-launch.sh"),
	State:  []string{"~/.local/share/opencode"},
	BatchWords: []string{
		"-h", "--help", "-v", "--version", "--completions", "acp", "api", "auth", "debug", "mcp", "models", "pair", "plugin",
		"reload", "run", "serve", "service", "session", "stats", "uninstall", "update", "upgrade",
	},
	TaskCommand: opencode.TaskCommand,
	Prompt:      opencode.Prompt,
	OfflineEnv:  opencode.OfflineEnv,

	InstallsFromNPM: true,

	// It still reads settings of the first version's form.
	Settings:    opencodeSettings,
	Confinement: opencodeConfinement,
	Connections: opencode.Connections,
	Logins:      opencode.Logins,

	Personal:    opencodePersonal,
	SharedLogin: opencode2Login,
	// It looks for this folder only above the project, and not in the home folder.
	Links: map[string]string{"/" + opencodeExtras: contract.SharedLink(opencodeExtras)},
}
