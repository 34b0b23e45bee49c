// Package secret has the one list of files that are secret with no setting.
// Boxes, clones and images all use it.
package secret

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"boxbuild/internal/files"
	"boxbuild/internal/gitindex"
	"boxbuild/internal/ignore"
	"boxbuild/internal/text"
)

// maxContent bounds what is read of a file. Keys and settings are far smaller.
const maxContent = 1 << 20

// PrivateKey needs a body, since programs and manuals that only name the header are common.
var PrivateKey = text.Regexp(`-----BEGIN [A-Z0-9 ]*PRIVATE KEY( BLOCK)?-----(\s|\\[rn]|[\w-]+: .*)+[A-Za-z0-9+/]{40}`)

// login finds an address with a login, or a secret's name with a value that is not a variable.
var login = text.Regexp(`(?i)https?://[^/\s@"'$]+@|^BUNDLE_\w+__\w+: "[^"/]+:[^"/]+"|` +
	`(password|passphrase|secret|token|authident|_auth|api_?key|access_?key|github-oauth)["']?(\s+value)?(\s*[=:>]\s*| +")["']?[^\s"'$<%]`)

type list struct{ byName, withKey, withLogin, templates ignore.Patterns }

var lists = sync.OnceValue(func() list {
	parse := func(patterns string) ignore.Patterns {
		parsed, err := ignore.Parse(strings.Fields(patterns))
		if err != nil {
			panic(err)
		}
		return parsed
	}
	return list{parse(byName), parse(withKey), parse(withLogin), parse(templates)}
})

// Version changes with the names that [Candidate] accepts.
func Version() string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, byName, withKey, withLogin, backupEndings)))
}

// Candidate reports whether a folder with an entry of this name may hold a secret file,
// and returns that file's name. An ssh key can have any name, and is found by its public half.
func Candidate(name string) (string, bool) {
	if key, ok := strings.CutSuffix(name, ".pub"); ok && key != "" {
		return key, true
	}
	l := lists()
	for _, spelling := range spellings(name) {
		if spelling != "" && (l.byName.MayMatch(spelling) || l.withKey.MayMatch(spelling) || l.withLogin.MayMatch(spelling)) {
			return name, true
		}
	}
	return "", false
}

// spellings returns a name in lower case, and the name of which it is a backup, or "".
func spellings(name string) [2]string {
	name = strings.ToLower(name)
	for _, ending := range backupEndings {
		if original, ok := strings.CutSuffix(name, ending); ok {
			return [2]string{name, original}
		}
	}
	return [2]string{name}
}

// Installed reports whether a folder holds installed packages, to which the list does not apply.
func Installed(name string) bool { return slices.Contains(installed, name) }

// Listed reports whether the list matches a regular file. file is its real path, and name
// its path from the project or the mounted folder. Git is not consulted.
func Listed(name, file string) bool {
	if slices.ContainsFunc(strings.Split(name, "/"), Installed) {
		return false
	}
	l := lists()
	matches := func(patterns ignore.Patterns) bool {
		both := spellings(name)
		return patterns.Match(both[0], false) || both[1] != "" && patterns.Match(both[1], false)
	}
	if matches(l.templates) {
		return false
	} else if matches(l.byName) {
		return true
	}
	isSettings := matches(l.withLogin)
	if _, err := os.Lstat(file + ".pub"); err != nil && !isSettings && !matches(l.withKey) {
		return false
	}
	content, _ := read(file)
	if PrivateKey().Match(content) {
		return true
	}
	return isSettings && slices.ContainsFunc(strings.Split(string(content), "\n"), login().MatchString)
}

// Known reports whether a file is empty, or holds just what git tracks under its name or as a
// template. A copy of a file that is hidden does not count.
func Known(index *gitindex.Cache, file string, hidden func(file string) bool) bool {
	content, err := read(file)
	return err == nil && (len(content) == 0 || slices.ContainsFunc(index.FilesWithContent(file, content), func(tracked string) bool {
		name := filepath.Base(tracked)
		return tracked == file || !hidden(tracked) && (name == filepath.Base(file) || lists().templates.Match(strings.ToLower(name), false))
	}))
}

func read(file string) ([]byte, error) {
	return files.ReadRegular(os.DirFS(filepath.Dir(file)), filepath.Base(file), maxContent)
}
