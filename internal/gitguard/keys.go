package gitguard

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// inertKeys are what `git init`, `git clone` and daily work write, and can make
// git run nothing. Any other key counts, so one that a later git brings does too.
var inertKeys = strings.Fields(`
	core.repositoryformatversion core.filemode core.bare core.logallrefupdates core.ignorecase
	core.precomposeunicode core.symlinks core.autocrlf core.eol core.sparsecheckout core.sparsecheckoutcone
	extensions.objectformat extensions.refstorage init.defaultbranch user.name user.email
	pull.rebase pull.ff push.default push.autosetupremote
	branch.*.merge branch.*.rebase branch.*.description branch.*.vscode-merge-base
	remote.*.fetch remote.*.tagopt remote.*.mirror submodule.active submodule.*.active`)

// commandKeys hold a command line, which may name a script in the workspace.
var commandKeys = strings.Fields(`
	core.fsmonitor core.sshcommand core.editor core.pager core.askpass core.gitproxy core.alternaterefscommand
	sequence.editor diff.external diff.*.command diff.*.textconv interactive.difffilter merge.*.driver
	filter.*.clean filter.*.smudge filter.*.process credential.helper credential.*.helper
	gpg.program gpg.*.program hook.*.command remote.*.uploadpack remote.*.receivepack trailer.*.cmd`)

var (
	remoteName = regexp.MustCompile(`^[\w.-]+$`)
	// networkURL leaves out local paths, where hooks would run, and "ext::" helpers.
	networkURL = regexp.MustCompile(`^((https?|ssh|git)://\w|\w[\w.-]*@\w[\w.-]*:[^:])`)
)

func (s setting) inert() bool {
	switch pattern := s.pattern(); pattern {
	case "branch.*.remote", "branch.*.pushremote":
		return remoteName.MatchString(s.value)
	default:
		return slices.Contains(inertKeys, pattern)
	}
}

// routine reports whether a setting is to be expected in a new clone, though a
// change to it is worth a word.
func (s setting) routine() bool {
	pattern := s.pattern()
	return (pattern == "remote.*.url" || pattern == "submodule.*.url") && networkURL.MatchString(s.value)
}

// words splits a command line well enough to find the files that it names.
func (s setting) words() []string {
	const maxWords = 16
	if !slices.Contains(commandKeys, s.pattern()) {
		return nil
	}
	words := strings.FieldsFunc(s.value, func(r rune) bool { return strings.ContainsRune(" \t\n\"'!;&|()", r) })
	return append(words[:min(len(words), maxWords)], s.value)
}

// settings returns the environment with which the box's git gets by without
// writing a configuration that is read-only.
func (s *survey) settings() []string {
	if len(s.guarded) == 0 {
		return nil
	}
	var env []string
	for _, want := range []setting{
		// No upstream can be saved, so a branch is pushed under its own name...
		{"push.default", "current"},
		// ...and switching to a remote's branch does not try to save one.
		{"branch.autosetupmerge", "false"},
	} {
		// The environment would outrank the repository's own choice.
		if !slices.ContainsFunc(s.guarded, func(c config) bool { return c.get(want.key) != "" }) {
			n := len(env) / 2
			env = append(env, fmt.Sprintf("GIT_CONFIG_KEY_%d=%s", n, want.key), fmt.Sprintf("GIT_CONFIG_VALUE_%d=%s", n, want.value))
		}
	}
	return append(env, fmt.Sprint("GIT_CONFIG_COUNT=", len(env)/2))
}
