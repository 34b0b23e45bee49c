package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// attempts has the box run a command in some repositories, and returns what each
// printed, with a last line of "ok" or "failed".
func attempts(t *testing.T, h gitHost, box func(string) (string, string), commands map[string]string) map[string]string {
	var script strings.Builder
	for name, command := range commands {
		fmt.Fprintf(&script, "if (cd %s && %s\n); then echo ok; else echo failed; fi >%[1]s.said 2>&1\n", name, command)
	}
	box(script.String())
	said := map[string]string{}
	for name := range commands {
		data, err := os.ReadFile(filepath.Join(h.dir, name+".said"))
		require.NoError(t, err)
		said[name] = string(data)
	}
	return said
}

func TestHooksFailClosed(t *testing.T) {
	const sh, bash, scanner = "#!/bin/sh\n", "#!/bin/bash\n", "needs gitleaks, which the box lacks; run 'boxbuild add apt:gitleaks'"
	hooks := map[string]struct{ hook, script, want string }{
		"refuses":       {"commit-msg", sh + "echo out; echo no wip >&2; exit 1", "^out\nno wip\nfailed"},
		"misses":        {"pre-commit", sh + "gitleaks protect || exit 1", scanner + ".*failed"},
		"notifies":      {"pre-commit", sh + "notify-send x; echo found a key; exit 1", "found a key.*apt:libnotify-bin.*failed"},
		"goes-on":       {"pre-commit", sh + "if gitleaks | grep -q key; then exit 1; fi", scanner + ".*failed"},
		"piped":         {"pre-commit", sh + "if gitleaks 2>&1 | grep -q key; then exit 1; fi", scanner + ".*failed"},
		"silenced":      {"pre-commit", bash + "found=$(gitleaks 2>/dev/null); [ -z \"$found\" ]", scanner + ".*failed"},
		"unknown":       {"pre-commit", "own-scanner; true", "boxbuild add apt:own-scanner.*failed"},
		"subcommand":    {"pre-commit", sh + "git secrets --scan; true", "apt:git-secrets.*failed"},
		"env":           {"prepare-commit-msg", "#!/usr/bin/env node", "conda:nodejs.*failed"},
		"interpreter":   {"pre-commit", "#!/opt/host/python3", "needs /opt/host/python3.*/usr/bin/python3.*failed"},
		"pre-commit":    {"pre-commit", bash + "echo '`pre-commit` not found.  Did you forget to activate your virtualenv?' 1>&2; exit 1", "python:pre-commit.*failed"},
		"lefthook":      {"pre-commit", sh + `if lefthook -h >/dev/null 2>&1; then lefthook run; else echo "Can't find lefthook in PATH"; fi`, "conda:lefthook.*failed"},
		"afterwards":    {"post-commit", sh + "ctags -R", "apt:universal-ctags.*only post-commit failed\nfailed"},
		"probes":        {"pre-commit", sh + "command -v gitleaks; hash node 2>/dev/null; lefthook -h >/dev/null 2>&1; echo ran", "^ran\nok"},
		"bash-probes":   {"pre-commit", bash + "command -v gitleaks; type node 2>/dev/null; lefthook -h &>/dev/null; echo ran", "^ran\nok"},
		"in-background": {"post-commit", sh + "sleep infinity &", "^ok"},
		"lfs":           {"post-commit", sh + "command -v git-lfs >/dev/null 2>&1 || { echo >&2 lfs; exit 2; }\ngit lfs post-commit \"$@\"", "^ok"},
		"push":          {"pre-push", sh + "read -r ref rest; echo $ref; gitleaks", "refs/heads/main.*" + scanner + ".*failed"},
	}
	inEachBox(t, func(t *testing.T, h gitHost, box func(string) (string, string)) {
		commands := map[string]string{}
		for name, c := range hooks {
			h.sh("repo " + name)
			require.NoError(t, os.WriteFile(filepath.Join(h.dir, name, ".git/hooks", c.hook), []byte(c.script+"\n"), 0o755))
			commands[name] = "commit"
		}
		commands["push"] = "git init -q --bare /tmp/origin && git push -q /tmp/origin main"
		for name, said := range attempts(t, h, box, commands) {
			assert.Regexp(t, "(?s)"+hooks[name].want+"\n$", said, name)
			committed := strings.HasSuffix(said, "ok\n") || name == "afterwards"
			assert.Equal(t, committed, h.sh("git -C "+name+" rev-list --count HEAD") == "2", name)
		}
	})
}

func TestHooksOutsideTheBoxRunOrFailTheCommand(t *testing.T) {
	inEachBox(t, func(t *testing.T, h gitHost, box func(string) (string, string)) {
		h.sh(`refusing() { mkdir -p "$(dirname "$1")"; printf '#!/bin/sh\necho "${0##*/} refuses"; exit 1 # hunter2\n' >"$1"; chmod +x "$1"; }
for r in global own absolute folder single inward elsewhere mounted private; do repo $r; done
refusing $OUTSIDE/hooks/pre-commit; refusing $OUTSIDE/shared/pre-commit; refusing inward/check
git config -f $OUTSIDE/work core.hooksPath $OUTSIDE/hooks; git config -f $OUTSIDE/team core.hooksPath $OUTSIDE/shared
for dir in "$PWD/global/" own/ /another/folder/; do git config --global "includeIf.gitdir:$dir.path" $OUTSIDE/work; done
git config --global includeIf.gitdir/i:MOUNTED/.path team
git -C own config core.hooksPath .git/hooks; git -C absolute config core.hooksPath $OUTSIDE/hooks
rm -r folder/.git/hooks; ln -s $OUTSIDE/hooks folder/.git/hooks; ln -s $OUTSIDE/hooks/pre-commit single/.git/hooks
ln -s "$PWD/inward/check" inward/.git/hooks/pre-commit
refusing private/node_modules/check; ln -s ../../node_modules/check private/.git/hooks/pre-commit
printf '[run]\nprivate = ["private/node_modules"]\nmounts = ["%s/shared:/hooks:ro"]\n' $OUTSIDE >boxbuild.toml`)
		unseen := "does not see " + h.outside + `/hooks/pre-commit; add mounts = .*/hooks:/hooks:ro".*\nfailed`
		const ran = "^pre-commit refuses\nfailed"
		want := map[string]string{
			"global": unseen, "absolute": unseen, "folder": unseen, "single": unseen, "inward": ran, "mounted": ran, "own": "^ok", "elsewhere": "^ok",
			"private": "install the project's packages in the box.*\nfailed",
		}
		commands := map[string]string{}
		for name := range want {
			commands[name] = "commit"
		}
		for name, said := range attempts(t, h, box, commands) {
			assert.Regexp(t, want[name], said, name)
		}

		h.sh("git config --global core.hooksPath $OUTSIDE/hooks; mv $OUTSIDE/hooks/pre-commit $OUTSIDE/hooks/pre-push")
		stdout, stderr := box(`repo /tmp/origin; git -C /tmp/origin push -q . main:copy; repo new
for r in elsewhere new; do if git -C $r push -q /tmp/origin main:$r; then echo pushed; fi; done; ! grep -r hunter2 /mnt`)
		assert.Empty(t, stdout)
		assert.Equal(t, 2, strings.Count(stderr, "the pre-push hook cannot run"), stderr)
	})
}
