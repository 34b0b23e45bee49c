package python

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"boxbuild/internal/fetch/web"
	"boxbuild/internal/files"
	"boxbuild/internal/kind"
	"boxbuild/internal/kind/python/pypi"
	"boxbuild/internal/text"
	"boxbuild/pins"
)

// uv resolves Python requirements. Unlike pip it can do so for another Python
// and another platform than its own.
type uv struct {
	kind.Env
	// path is empty until uv is first needed.
	path string
	// python is any interpreter: uv will not start without one.
	python string
	// dir is a scratch folder, which holds uv's cache for the length of one relock.
	dir       string
	removeDir func() error
	env       []string
}

func (u *uv) start(ctx context.Context) (err error) {
	if u.path != "" {
		return nil
	}
	// uv would word this poorly, and retry for a long time.
	if _, err := readIndex(ctx, indexOf(u.Fetcher), installer); err != nil {
		return err
	}
	if u.path, u.python, err = findUV(ctx, u.Env); err != nil {
		return err
	}
	if u.dir, u.removeDir, err = files.TempDir(os.TempDir(), "boxbuild-relock-"); err != nil {
		return err
	}
	// The lock must follow from the declaration and the index alone, not from
	// uv's own settings. The address goes by environment: it may hold a password.
	index := u.Fetcher.Sources().PyPI
	u.env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "UV_") })
	u.env = append(u.env, "UV_DEFAULT_INDEX="+index.URL, "UV_CACHE_DIR="+filepath.Join(u.dir, "cache"), "UV_SYSTEM_CERTS=1", "UV_HTTP_TIMEOUT=120")
	if index.CAFile != "" && os.Getenv("SSL_CERT_FILE") == "" {
		u.env = append(u.env, "SSL_CERT_FILE="+index.CAFile)
	}
	return nil
}

func (u *uv) close() {
	if u.removeDir != nil {
		_ = u.removeDir()
	}
}

// newestManylinux is the highest glibc that uv accepts.
const newestManylinux = "2.40"

// A question is what uv is asked. Its maps are by normalised name.
type question struct {
	target       pypi.Target
	requirements []pins.Requirement
	// preferred has the versions to stay on, wherever the rest allows it.
	preferred map[string]string
	// floors, barred and cutoffs limit a package, if it is needed: to a version and those
	// above, to all but some versions, and to the files that were uploaded by a time.
	floors  map[string]string
	barred  map[string][]string
	cutoffs map[string]time.Time
	// lowest takes the lowest version of each requirement, instead of the highest.
	lowest bool
}

// constraints is the floors and the barred versions, as uv reads them.
func (q question) constraints() string {
	text := specifiers(">=", q.floors)
	for _, name := range slices.Sorted(maps.Keys(q.barred)) {
		text += name + "!=" + strings.Join(q.barred[name], ",!=") + "\n"
	}
	return text
}

// specifiers leaves out what a damaged lock may hold.
func specifiers(operator string, versions map[string]string) string {
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(versions)) {
		version := versions[name]
		if operator != "==" {
			// PEP 440 orders no local version, such as 2.1+cpu.
			version, _, _ = strings.Cut(version, "+")
		}
		if pythonName().MatchString(name) && pythonVersion().MatchString(version) {
			text.WriteString(name + operator + version + "\n")
		}
	}
	return text.String()
}

func (q question) options() []string {
	options := []string{
		"--python-version", q.target.Python,
		"--python-platform", q.target.Machine + "-manylinux_" + strings.ReplaceAll(min(q.target.Glibc, newestManylinux), ".", "_"),
	}
	for _, name := range slices.Sorted(maps.Keys(q.cutoffs)) {
		// uv wants a file to be older than the time, which it rounds.
		options = append(options, "--exclude-newer-package", name+"="+q.cutoffs[name].Add(time.Second).UTC().Format(time.RFC3339))
	}
	if q.lowest {
		options = append(options, "--resolution", "lowest-direct")
	}
	return options
}

// resolve returns the closure of the requirements, sorted, with no files yet.
func (u *uv) resolve(ctx context.Context, q question) ([]pins.Wheel, error) {
	if err := u.start(ctx); err != nil {
		return nil, err
	}
	var input strings.Builder
	for _, r := range q.requirements {
		fmt.Fprintln(&input, r)
	}
	// uv takes its preferences from the file that it is about to overwrite.
	output, constraints := filepath.Join(u.dir, "requirements.txt"), "constraints.txt"
	if err := errors.Join(
		os.WriteFile(output, []byte(specifiers("==", q.preferred)), 0o600),
		os.WriteFile(filepath.Join(u.dir, constraints), []byte(q.constraints()), 0o600),
	); err != nil {
		return nil, err
	}
	cmd := exec.CommandContext(ctx, u.path, append([]string{
		"pip", "compile", "-", "--output-file", output, "--constraint", constraints, "--python", u.python,
		"--only-binary", ":all:", // an sdist would run its code on this machine
		"--annotation-style", "line", "--no-header",
		"--no-config", "--no-python-downloads", "--quiet", "--color", "never",
	}, q.options()...)...)
	var stderr bytes.Buffer
	cmd.Dir, cmd.Env, cmd.Stdin, cmd.Stderr = u.dir, u.env, strings.NewReader(input.String()), &stderr
	if err := cmd.Run(); err != nil {
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		return nil, explainUV(err, stderr.String())
	}
	compiled, err := os.ReadFile(output)
	if err != nil {
		return nil, err
	}
	return parseCompiled(string(compiled))
}

// noSolutionError means that the index was read, and has nothing that fits.
type noSolutionError struct{ error }

func explainUV(err error, stderr string) error {
	stderr = strings.TrimSpace(stderr)
	if stderr == "" {
		return fmt.Errorf("uv: %w", err)
	}
	err = fmt.Errorf("uv says:\n%.4000s", web.RedactAll(stderr))
	if strings.Contains(stderr, "No solution found") {
		return &noSolutionError{err}
	}
	return err
}

var compiledLine = text.Regexp(`^([a-z0-9-]+)==([0-9a-z.!+]+)\s*(?:# via (.*))?$`)

// parseCompiled reads lines such as "pluggy==1.6.0  # via pytest, pytest-cov".
func parseCompiled(text string) ([]pins.Wheel, error) {
	versions, requires := map[string]string{}, map[string][]string{}
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		if line == "" || line[0] == '#' {
			continue
		}
		m := compiledLine().FindStringSubmatch(line)
		if m == nil {
			return nil, fmt.Errorf("uv resolved %.200q, which is not a release on the index", web.RedactAll(line))
		}
		versions[m[1]] = m[2]
		for user := range strings.SplitSeq(m[3], ", ") {
			if user != m[1] {
				requires[user] = append(requires[user], m[1])
			}
		}
	}
	var wheels []pins.Wheel
	for _, name := range slices.Sorted(maps.Keys(versions)) {
		wheels = append(wheels, pins.Wheel{Name: name, Version: versions[name], Requires: slices.Sorted(slices.Values(requires[name]))})
	}
	return wheels, nil
}
