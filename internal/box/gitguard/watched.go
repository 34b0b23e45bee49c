package gitguard

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
)

// The marks of a work tree and of a git folder.
const (
	dotGit   = ".git"
	headMark = "head"
)

// watch names the tool that runs a file automatically.
type watch struct {
	tool string
	// files are in the marked folder, and may be folders themselves. Without
	// any, the marked entry is the file.
	files []string
}

// watched holds the files, by their folded names, that a host tool runs or takes
// commands from on entering a folder, opening it or committing in it.
var watched = map[string]watch{
	".envrc":           {tool: "direnv"},
	".autoenv":         {tool: "autoenv"},
	".autoenv.zsh":     {tool: "autoenv"},
	"mise.toml":        {tool: "mise"},
	".mise.toml":       {tool: "mise"},
	"mise.local.toml":  {tool: "mise"},
	".mise.local.toml": {tool: "mise"},

	".vscode":            {"VS Code", []string{"tasks.json", "settings.json", "launch.json", "mcp.json"}},
	".devcontainer":      {"Dev Containers", []string{"."}},
	".devcontainer.json": {tool: "Dev Containers"},
	".idea":              {"a JetBrains IDE", []string{"startup.xml", "watcherTasks.xml", "runConfigurations", "tools"}},
	".zed":               {"Zed", []string{"tasks.json", "settings.json"}},
	".helix":             {"Helix", []string{"languages.toml", "config.toml"}},
	".exrc":              {tool: "Vim"},
	".vimrc":             {tool: "Vim"},
	".nvimrc":            {tool: "Neovim"},
	".nvim.lua":          {tool: "Neovim"},
	".lazy.lua":          {tool: "Neovim"},
	".dir-locals.el":     {tool: "Emacs"},

	".pre-commit-config.yaml": {tool: "pre-commit"},
	"lefthook.yml":            {tool: "lefthook"},
	"lefthook.yaml":           {tool: "lefthook"},
	".lefthook.yml":           {tool: "lefthook"},
	"lefthook-local.yml":      {tool: "lefthook"},
	".husky":                  {"husky", []string{"."}},
	".hg":                     {"Mercurial", []string{"hgrc"}},
	".jj":                     {"Jujutsu", []string{"repo/config.toml"}},

	"opencode.json":  {tool: "opencode"},
	"opencode.jsonc": {tool: "opencode"},
	".opencode":      {"opencode", []string{"plugin", "plugins", "tool", "tools"}},
	".claude":        {"Claude Code", []string{"settings.json", "settings.local.json", "hooks"}},
	".codex":         {"Codex", []string{"config.toml", "hooks.json", "hooks", "rules"}},
	".gemini":        {"Gemini CLI", []string{"settings.json", ".env", "commands", "extensions", "hooks", "policies", "sandbox.Dockerfile", "sandbox.bashrc"}},
	".cursor":        {"Cursor", []string{"mcp.json", "hooks.json"}},
	".mcp.json":      {tool: "a coding agent"},
}

const workspaceSuffix = ".code-workspace"

// MarksKey changes with the names that [Mark] matches.
func MarksKey() string { return fmt.Sprint(slices.Sorted(maps.Keys(watched))) }

// Mark reports whether a name is worth a closer look.
func Mark(name string) (string, bool) {
	folded := fold(name)
	if strings.HasSuffix(folded, workspaceSuffix) {
		return name, true
	}
	_, ok := watched[folded]
	return folded, ok || folded == dotGit || folded == headMark
}

// dependencyFolders are filled and emptied by package managers. A mount in one
// would keep it from being deleted, and nobody opens one as a project.
var dependencyFolders = []string{".venv", "venv", "site-packages", "node_modules", ".tox", ".nox", ".cache", ".terraform", "_deps"}

// inPassing are the tools that obey a folder which is no project: when a shell enters it, or an editor shows one of its files.
var inPassing = []string{"direnv", "autoenv", "mise", "Vim", "Neovim", "Emacs"}

func (s *survey) amongDependencies(dir string) bool {
	f, _ := s.folders.Find(dir)
	return slices.ContainsFunc(strings.Split(strings.TrimPrefix(dir, f.Source), "/"), func(name string) bool {
		return slices.Contains(dependencyFolders, name)
	})
}

// toolFiles records what a mark other than git's stands for.
func (s *survey) toolFiles(dir, mark string) {
	w, ok := watched[mark]
	if !slices.Contains(inPassing, w.tool) && s.amongDependencies(dir) {
		return
	}
	if !ok {
		w.tool = "VS Code"
	}
	what := runsCommands(w.tool)
	if w.files == nil {
		s.watchFile(filepath.Join(dir, mark), what)
	}
	for _, file := range w.files {
		s.watchTree(filepath.Join(dir, mark, file), what, nil)
	}
}
