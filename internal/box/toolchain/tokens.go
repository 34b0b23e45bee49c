package toolchain

// This file keeps the tokens in the paths of registries' addresses out of a box.

import (
	"bytes"
	"io/fs"
	"os"
	"slices"
	"strings"

	"boxbuild/internal/fetch/web"
	"boxbuild/internal/files"
)

// addressedLocks are the lock files that record a registry's address.
var addressedLocks = []string{"uv.lock", "Cargo.lock", "package-lock.json", "pnpm-lock.yaml", "yarn.lock", "bun.lock"}

const (
	// lockDepth is how many folders down a project's lock is looked for.
	lockDepth = 3
	maxLock   = 64 << 20
)

// HideTokens masks them in the sources and the settings. The gateway gets the real addresses with the logins.
//
// A token stays if a lock in one of the box's folders has it. The box can read it there, and a
// tool that was set to another address would rewrite that lock.
func (r *Registries) HideTokens(folders []string) {
	var tokens []string
	for _, s := range r.Sources {
		tokens = append(tokens, web.PathTokens(s.URL)...)
	}
	for _, folder := range folders {
		if len(tokens) > 0 {
			tokens = withoutLocked(tokens, folder)
		}
	}
	for i, s := range r.Sources {
		r.Sources[i] = s.shownAs(web.MaskTokens(s.URL, tokens))
	}
	for name, value := range r.Env {
		r.Env[name] = web.MaskTokens(value, tokens)
	}
	for name, content := range r.Files {
		r.Files[name] = []byte(web.MaskTokens(string(content), tokens))
	}
}

// shownAs returns s as a box knows it, by an address whose tokens may be masked.
func (s Source) shownAs(address string) Source {
	if address == s.URL {
		return s
	}
	login := web.Credential{Prefix: address, Real: s.URL}
	if len(s.Logins) > 0 {
		login.Authorization = s.Logins[len(s.Logins)-1].Authorization
	}
	s.URL, s.Logins = address, []web.Credential{login}
	return s
}

// withoutTokens is the same for an address whichever of its tokens are masked.
func withoutTokens(address string) string { return web.MaskTokens(address, web.PathTokens(address)) }

// withoutLocked follows no symlink, by which a box could pass a file of the host's off as a lock.
func withoutLocked(tokens []string, folder string) []string {
	// What cannot be read leaves its tokens masked.
	_ = fs.WalkDir(os.DirFS(folder), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return fs.SkipDir
		}
		if entry.IsDir() && name != "." && (strings.Count(name, "/") == lockDepth || entry.Name() == "node_modules" || entry.Name()[0] == '.') {
			return fs.SkipDir
		}
		if !slices.Contains(addressedLocks, entry.Name()) {
			return nil
		}
		if file, err := files.OpenUnlinked(folder, name); err == nil {
			content, _ := files.ReadAll(file, maxLock)
			_ = file.Close()
			tokens = slices.DeleteFunc(tokens, func(token string) bool { return bytes.Contains(content, []byte(token)) })
		}
		return nil
	})
	return tokens
}
