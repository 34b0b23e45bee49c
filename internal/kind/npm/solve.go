package npm

import (
	"bytes"
	"cmp"
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"boxbuild/internal/fetch/sources"
	"boxbuild/internal/fetch/web"
	"boxbuild/internal/kind"
	"boxbuild/internal/text"
	"boxbuild/pins"
)

// script prints npm's lock, the picks, and then npm's warnings. The logins stay in memory.
//
// npm refuses a tree that the builder's own platform cannot have, after all its
// other checks. Each platform is checked later, so that error is overridden.
const script = `printenv BOXBUILD_NPMRC >/dev/shm/npmrc
solve() {
	NODE_OPTIONS="${NODE_OPTIONS-} --require=./pick.js" npm install --package-lock-only --lockfile-version=3 --ignore-scripts --userconfig=/dev/shm/npmrc --cache=/cache/npm \
		--prefer-online --no-audit --no-fund --no-update-notifier --logs-max=0 --fetch-retries=1 --git=false "$@" >log 2>&1
}
solve "$@" || { grep -q EBADPLATFORM log && solve --force "$@"; } || { cat log >&2; exit 1; }
cat package-lock.json picks.json log`

//go:embed pick.js
var pickScript []byte

var (
	unsupportedEngine = text.Regexp(`EBADENGINE +package: '(.+)',\n.*EBADENGINE +required: \{ (.+) \}`)
	unreachable       = text.Regexp(`code (ENOTFOUND|EAI_AGAIN|ECONN[A-Z]+|ETIMEDOUT|E[A-Z]+UNREACH|E50\d)`)
	gitDependency     = text.Regexp(`command false .*ls-remote (\S+)`)
	notFound          = text.Regexp(`404 .*'(.+)' (?:is not in this registry|could not be found)|No matching version found for (.+)\.`)
	logPrefix         = text.Regexp(`(?m)^npm (error|ERR!) ?|^npm (warn|WARN) .*\n|^.*Log files were not written.*\n?|^.*rerun the command with.*\n?`)
)

// solve has npm work out a tool's tree, with the box's own Node.
func solve(ctx context.Context, j *kind.Job, s spec, r *rules) (*answer, error) {
	j.Logf("asking npm for %s", s.text)
	project, _ := json.Marshal(map[string]any{"dependencies": map[string]string{s.name: s.wanted}}) // it holds only strings
	given, _ := json.Marshal(r)                                                                     // only strings and booleans
	args := []string{"sh", "-c", script, "sh"}
	if !j.Cutoff.IsZero() {
		args = append(args, "--before="+j.Cutoff.UTC().Format(time.RFC3339))
	}
	out, err := j.Run(ctx, kind.Command{
		Name: "npm: resolve " + s.name,
		Box: func(p pins.Platform) pins.Box {
			box := j.Stock(p)
			locked, _ := j.Next.Box(box.Name, p)
			box.Conda = locked.Conda
			return box
		},
		Args:  args,
		Files: map[string][]byte{"package.json": project, "pick.js": pickScript, "rules.json": given},
		Env:   map[string]string{"BOXBUILD_NPMRC": npmrc(j.Fetcher.Sources())},
	})
	if failure, ok := errors.AsType[*kind.CommandError](err); ok {
		return nil, explain(s, failure.Stderr)
	} else if err != nil {
		return nil, err
	}
	a, err := parseOutput(s, out)
	if err == nil && len(a.picks) == 0 && (!j.Cutoff.IsZero() || len(j.Fixes) > 0) {
		err = errors.New("boxbuild cannot apply the minimum age or a fix to the box's version of npm; declare another conda nodejs")
	}
	if err != nil {
		return nil, cannotLock(s, err)
	}
	return a, nil
}

func parseOutput(s spec, out []byte) (*answer, error) {
	var lock struct{ Packages tree }
	var picks []pick
	decoder := json.NewDecoder(bytes.NewReader(out))
	if err := cmp.Or(decoder.Decode(&lock), decoder.Decode(&picks)); err != nil {
		return nil, fmt.Errorf("npm's output cannot be read: %w", err)
	}
	if len(lock.Packages) > maxPackages {
		return nil, fmt.Errorf("its %d packages are over the limit of %d", len(lock.Packages), maxPackages)
	}
	for folder := range lock.Packages {
		if folder != "" && !strings.HasPrefix(folder, modules) {
			delete(lock.Packages, folder) // the target of a file: dependency, which is refused below
		}
	}
	if _, ok := lock.Packages[modules+s.name]; !ok {
		return nil, errors.New("it is missing from npm's output; the box needs a nodejs of 16 or later")
	}
	if err := lock.Packages.rejectNonRegistryDeps(); err != nil {
		return nil, err
	}
	a := &answer{tree: lock.Packages, picks: picks, warnings: string(out[decoder.InputOffset():])}
	a.index(s)
	return a, nil
}

// explain shortens the errors of npm that it recognizes.
func explain(s spec, stderr string) error {
	message := strings.TrimSpace(logPrefix().ReplaceAllString(stderr, ""))
	if unreachable().MatchString(message) {
		return fmt.Errorf("cannot lock the npm package %s: %w; check NPM_CONFIG_REGISTRY. npm says:\n%s", s.text, web.ErrUnreachable, message)
	}
	reason := "npm says:\n" + message
	if m := gitDependency().FindStringSubmatch(message); m != nil {
		reason = "it depends on the git repository " + m[1] + ", and only a registry's packages can be locked; choose a version without it"
	} else if m := notFound().FindStringSubmatch(message); m != nil {
		reason = "the registry has no " + m[1] + m[2] + "; check the name and the version, and for a private package the login in ~/.npmrc"
	}
	return cannotLock(s, errors.New(reason))
}

// npmrc gives npm the registries that the fetcher uses, and the logins for their servers.
func npmrc(found sources.Sources) string {
	var lines []string
	set := func(key, value string) {
		quoted, _ := json.Marshal(value) // a string
		lines = append(lines, key+"="+string(quoted))
	}
	servers := map[string]bool{}
	use := func(key, registry string) {
		set(key, registry+"/")
		if u, err := web.Parse(registry); err == nil {
			servers[u.Host] = true
		}
	}
	use("registry", found.NPM.URL)
	for scope, registry := range found.NPM.Scopes {
		use(scope+":registry", registry)
	}
	for _, login := range found.Credentials {
		scheme, secret, _ := strings.Cut(login.Authorization, " ")
		if u, err := web.Parse(login.Prefix); err == nil && servers[u.Host] {
			set("//"+u.Host+strings.TrimRight(u.Path, "/")+"/:"+map[string]string{"Bearer": "_authToken", "Basic": "_auth"}[scheme], secret)
		}
	}
	return strings.Join(lines, "\n")
}
