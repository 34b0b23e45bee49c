package gitguard

import (
	"cmp"
	"slices"
	"strings"

	"boxbuild/internal/text"
)

var (
	// userinfo also matches a password with a slash in it, but not a port before a path with "@".
	userinfo = text.Regexp(`(?i)([a-z][a-z0-9+.-]*://)([^/\s:[]+:\d*[^\d/\s@][^/\s@]*/[^\s@]*|[^/\s]*)@`)
	// schemelessUserinfo matches the userinfo of an address with no scheme, such as a proxy's or an ssh remote's.
	schemelessUserinfo = text.Regexp(`^([^/\s@:]*):[^/\s]*@`)
	query              = text.Regexp(`(?i)^(https?://[^?\s]*)\?\S*$`)

	secretName = text.Regexp(`token|passw|passphrase|pass$|pwd$|secret|credential|cookie|extraheader|auth(orization)?$|oauth|key$|(^|-)pat$`)
	// secretUse matches a credential in a command line or a header.
	secretUse = text.Regexp(`(?i)(token|passw(or)?d|passphrase|secret|api.?key|authorization)[\w-]*["']?\s*[=:]\s*\S|` +
		`(^|\s)--?[\w-]*(token|pass(word|phrase)?|secret|api.?key)\s+\S|\bbearer\s+\S|\bsshpass\b|\s(-u|--user|--proxy-auth)[ =]?\S+:\S`)
	// tokenShape matches the tokens that have a well-known prefix.
	tokenShape = text.Regexp(`\b(gh[pousr]_\w{20}|github_pat_\w{20}|gl(pat|dt|ptt|cbt)-[\w-]{16}|xox[a-z]-\d[\w-]{10}|` +
		`sk-(ant-|proj-|or-)[\w-]{20}|sk-[A-Za-z0-9]{32}|(AKIA|ASIA)[A-Z0-9]{16}|AIza[\w-]{30}|ATATT[\w-]{20}|` +
		`(npm|hf)_[A-Za-z0-9]{30}|pypi-AgE[\w-]{20}|eyJ[\w-]{10,}\.eyJ)`)
)

// requiredCommandKeys name a command that git would silently skip if it were not set.
var requiredCommandKeys = []string{"filter.*.clean", "filter.*.smudge", "filter.*.process", "merge.*.driver", "hook.*.command"}

// maxSearched is the longest value that is searched for credentials. A longer one counts as a credential.
const maxSearched = 128 << 10

const refusedCommand = `echo 'boxbuild: this command of the git configuration needs a credential, which stays on the host; use git there' >&2; false`

// withoutUserinfo keeps the user name of ssh, which is no secret and is needed.
func withoutUserinfo(s string) string {
	return userinfo().ReplaceAllStringFunc(s, func(match string) string {
		parts := userinfo().FindStringSubmatch(match)
		if strings.Contains(strings.ToLower(parts[1]), "ssh") {
			user, _, _ := strings.Cut(parts[2], ":")
			return parts[1] + user + "@"
		}
		return parts[1]
	})
}

func publicAddress(s string) string { return query().ReplaceAllString(withoutUserinfo(s), "$1") }

// public returns a setting without its credential, or false if nothing else is left of it.
func (s setting) public() (setting, bool) {
	section, subsection, name := s.split()
	if public := publicAddress(subsection); public != subsection {
		s.key = section + "." + public + "." + name
	}
	if len(s.value) > maxSearched {
		return s, false
	}
	isAddress := slices.Contains([]string{"url", "pushurl", "insteadof", "pushinsteadof", "remote", "pushremote"}, name)
	s.value = publicAddress(s.value)
	switch {
	case name == "proxy":
		s.value = s.value[strings.LastIndex(s.value, "@")+1:]
	case isAddress:
		s.value = schemelessUserinfo().ReplaceAllString(s.value, "$1@")
	}

	switch {
	case !strings.Contains(s.key, "."), tokenShape().MatchString(s.key), tokenShape().MatchString(s.value):
		return s, false
	case isAddress, s.inert(), slices.Contains([]string{"", "true", "false"}, s.value):
		return s, true
	case section == "credential":
		// A helper's name alone holds no secret. A user name is often the token itself.
		return s, name == "helper" && !strings.ContainsAny(s.value, "! \t\n")
	case section == "alias", section == "trailer", name == "signingkey", name == "askpass":
		return s, !secretUse().MatchString(s.value)
	}
	return s, !secretName().MatchString(name) && !secretUse().MatchString(s.value)
}

func (c config) public() (shown config) {
	lacking := map[string]bool{}
	for _, s := range c {
		if public, ok := s.public(); ok {
			shown = append(shown, public)
		} else if slices.Contains(requiredCommandKeys, s.pattern()) && !tokenShape().MatchString(s.key) {
			shown = append(shown, setting{public.key, refusedCommand})
		} else if section, _, _ := s.split(); section != "lfs" {
			lacking[section] = true
		}
	}
	// A filter that keeps its password in a separate section, as transcrypt does, would
	// otherwise encrypt with an empty password.
	for i, s := range shown {
		program := strings.FieldsFunc(s.value, func(r rune) bool { return strings.ContainsRune(" \t\"'/", r) })
		if strings.HasPrefix(s.key, "filter.") && slices.ContainsFunc(program, func(word string) bool { return lacking[word] }) {
			shown[i].value = refusedCommand
		}
	}
	return shown
}

// concealConfig shows the box a configuration without its credentials. Comments and whatever
// could not be parsed are removed too, since either may hold a secret.
func (s *survey) concealConfig(file string, c config, opaque, guard bool) {
	if !s.folders.Contain(file) {
		return
	}
	if public := c.public(); opaque || !slices.Equal(public, c) {
		s.conceal(file, "# The box's view of this file, without credentials and comments.\n"+public.String(), guard)
	}
}

// conceal shows the box other content for a file. A tracked file is left alone: the box can read it in the history.
func (s *survey) conceal(file, shown string, guard bool) {
	if s.index.Tracks(file) {
		return
	}
	n := need{path: file, shown: shown, secret: true, loose: !guard}
	found := false
	for i, other := range s.needs {
		if other.path == file {
			s.needs[i].shown, s.needs[i].secret, s.needs[i].loose, found = shown, true, other.loose && n.loose, true
		}
	}
	if !found {
		s.protect(n)
	}
}

// credentialFile returns the file of credentials that a setting names, or "".
func (s setting) credentialFile() string {
	switch section, _, name := s.split(); {
	case section == "http" && slices.Contains([]string{"cookiefile", "sslkey", "proxysslkey"}, name):
		return s.value
	case section == "credential" && name == "helper":
		if m := storeFile().FindStringSubmatch(s.value); m != nil {
			file := cmp.Or(m[1], m[2], m[3])
			return strings.NewReplacer("$HOME/", "~/", "${HOME}/", "~/", `\ `, " ").Replace(file)
		}
	}
	return ""
}

var storeFile = text.Regexp(`\bstore\s.*--file[= ]\s*(?:"([^"]+)"|'([^']+)'|((?:\\ |\S)+))`)
