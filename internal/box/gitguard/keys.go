package gitguard

import (
	"slices"
	"strings"

	"boxbuild/internal/text"
)

// inertKeys are what `git init`, `git clone` and daily work write, and cannot make git run
// anything. Every other key is reported, including those that a later git adds.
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
	remoteName = text.Regexp(`^[\w.-]+$`)
	// networkURL leaves out local paths, where hooks would run, and "ext::" helpers.
	networkURL = text.Regexp(`^((https?|ssh|git)://\w|\w[\w.-]*@\w[\w.-]*:[^:])`)
)

func (s setting) inert() bool {
	switch pattern := s.pattern(); pattern {
	case "branch.*.remote", "branch.*.pushremote":
		return remoteName().MatchString(s.value)
	default:
		return slices.Contains(inertKeys, pattern)
	}
}

// routine reports whether a setting is expected in a new clone, although a change to it is worth reporting.
func (s setting) routine() bool {
	pattern := s.pattern()
	return (pattern == "remote.*.url" || pattern == "submodule.*.url") && networkURL().MatchString(s.value)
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

// harmlessSections hold no key that makes git run a program or read other settings.
var harmlessSections = strings.Fields(`advice color column commit fetch index log pack pull push rebase rerere status tag user`)

var (
	plainAlias = text.Regexp(`^[a-z-]+$`)
	sshAlias   = text.Regexp(`^\w[\w.-]*:[\w~][\w./~-]*$`)
	// plainPath is absolute or starts by going up, and has no escape.
	plainPath = text.Regexp(`^(/|(\.\./)+)\w[\w-]*(/?\.?[\w-]+)*/?$`)
)

// harmless reports whether a setting may stay even if the box wrote it. The report still names it.
func (s setting) harmless() bool {
	section, _, name := s.split()
	return s.inert() || s.routine() || slices.Contains(harmlessSections, section) ||
		section == "http" && name == "extraheader" || section == "lfs" && (name == "access" || name == "repositoryformatversion") ||
		section == "alias" && plainAlias().MatchString(s.value) || section == "branch" && !strings.HasSuffix(name, "remote") ||
		s.pattern() == "remote.*.gh-resolved"
}
