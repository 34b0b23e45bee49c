package detect

import (
	"cmp"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"boxbuild/internal/secret"
	"boxbuild/internal/text"
)

var (
	// beyondTheBox finds what a command cannot do in the box: be root, use an engine, reach any host, or change git's settings.
	beyondTheBox = text.Regexp(`\b(sudo|su|apt|apt-get|apk|dpkg|docker|curl|wget|chown|chsh|nvm|rvm|rbenv|pyenv|rustup|sdk|mise|asdf|conda|corepack|gh)(?:\s|$)` +
		`|\b(git (?:config|clone|submodule|lfs)|(?:pre-commit|prek|playwright|lefthook) install)\b|(--(?:user|system|global)| -g)\b|(\$\{(?:local|container)\w+|/workspaces/|/home/|/usr/local/)`)
	// installs finds the commands that the ecosystems' own steps stand in for.
	installs = text.Regexp(`^(?:(?:npm|pnpm|yarn|bun) (?:install|ci|i)(?: +--?[\w=-]+)*|yarn|(?:python3? -m |uv )?pip3? install .*|uv (?:sync|venv).*|python3? -m venv .*|(?:source|\.) .*activate|` +
		`(?:poetry|pdm|pipenv) (?:install|sync).*|bundle(?: install.*)?|go mod (?:download|tidy)|cargo fetch.*|\w+ (?:--version|-v|version))$`)
	// replacesFile finds a command that would put its own file in the place of the user's, and sparesFile the ways not to.
	replacesFile = text.Regexp(`^(cp|mv|ln) |(^|[^>])> *[^>&\s]`)
	sparesFile   = text.Regexp(`^cp +(-[a-zA-Z]*n|--no-clobber)|> */dev/null`)
	// plainMkdir fails where an earlier box has made the folder.
	plainMkdir = text.Regexp(`^mkdir +[^-\s]`)
	separator  = text.Regexp(`\s*(?:&&|\|\||[;|\n])\s*`)
)

// addCommand makes a step of a command that can work in the box, since one that fails would stop every run.
func (d devcontainer) addCommand(key, line string, parts []*part) {
	if line == "" {
		return
	}
	if secret.KeyLine(line, true) > 0 {
		d.skip(d.name, "%s holds a key or a password", key)
		return
	}
	var kept, scripts []string
	for _, command := range separator().Split(line, -1) {
		if command == "" || installs().MatchString(command) {
			continue
		}
		script, problem := d.checkCommand(command, parts)
		if problem != "" {
			d.skip(d.name, "%s %s", key, problem)
			return
		}
		kept, scripts = append(kept, command), appendNew(scripts, script)
	}
	isChain := !strings.ContainsAny(strings.ReplaceAll(line, "&&", ""), ";|\n'\"`(")
	switch {
	case !slices.ContainsFunc(kept, func(command string) bool { return !strings.HasPrefix(command, "cd ") }):
		d.skip(d.name, "%s only installs, which is done from the project's own files", key)
	case len(line) > 1000 || text.Clean(line) != line:
		d.skip(d.name, "%s is not one short line", key)
	case isChain:
		d.step(strings.Join(kept, " && "), scripts...)
	case len(kept) == len(separator().Split(line, -1)):
		d.step(line, scripts...)
	default:
		d.skip(d.name, "%s installs in its own way, which may change a lock file", key)
	}
}

// commandsOf has the commands of the packages whose name is not their only one.
var commandsOf = map[string]string{"nodejs": "node npm npx", "rust": "cargo rustc", "ruby": "ruby bundle rake", "openjdk": "java", "maven": "mvn", "go-task": "task"}

const stockCommands = "cd echo true test [ mkdir cp ln touch cat make git python python3 uv pytest"

// checkCommand returns the project's script that a command runs, if any, or why it would fail.
func (d devcontainer) checkCommand(command string, parts []*part) (script, problem string) {
	if what := find(beyondTheBox(), command); what != "" {
		return "", "uses " + strings.TrimSpace(what) + ", which does not work in the box"
	}
	if problem := d.checkFiles(command); problem != "" {
		return "", problem
	}
	w := append(strings.Fields(command), "", "")
	if w[0] == "bash" || w[0] == "sh" {
		w = w[1:]
	}
	if script = path.Clean(w[0]); strings.Contains(command, "/") && isUsable(strings.ReplaceAll(script, ".", "x")) && d.tree.exists(script) {
		content, err := d.tree.text(script)
		var code []string
		for line := range strings.Lines(content) {
			code = append(code, strings.Join(words(line), " "))
		}
		if what := find(beyondTheBox(), strings.Join(code, "\n")); what != "" || err != nil {
			return "", "runs " + script + ", which uses " + cmp.Or(strings.TrimSpace(what), "no shell") + ", and so does not work in the box"
		}
		for _, command := range separator().Split(strings.Join(code, "\n"), -1) {
			if installs().MatchString(command) {
				return "", "runs " + script + ", which installs in its own way, and may change a lock file"
			} else if problem := d.checkFiles(command); problem != "" {
				return "", "runs " + script + ", which " + problem
			}
		}
		return script, ""
	}
	known := strings.Fields(stockCommands)
	for _, p := range parts {
		for _, n := range p.needs {
			known = append(known, strings.Fields(cmp.Or(commandsOf[n.pkg], n.pkg))...)
		}
		for _, t := range p.tools {
			known = append(known, t.name)
		}
	}
	if !slices.Contains(known, w[0]) {
		return "", "runs " + strconv.Quote(w[0]) + ", which the box may not have"
	}
	return "", ""
}

// checkFiles says why a command that was written for a new checkout is unfit for the user's own, or "".
func (d devcontainer) checkFiles(command string) (problem string) {
	for _, word := range strings.FieldsFunc(command, func(r rune) bool { return strings.ContainsRune(" \t<>\"'", r) }) {
		if word = path.Clean(word); filepath.IsLocal(word) && secret.Listed(word, filepath.Join(d.tree.path, word)) {
			return "names " + word + ", which is hidden from the box"
		}
	}
	switch {
	case replacesFile().MatchString(sparesFile().ReplaceAllString(command, "")):
		return "may replace a file of yours"
	case plainMkdir().MatchString(command):
		return "makes a folder, and so fails the second time"
	}
	return ""
}
