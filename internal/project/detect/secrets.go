package detect

import (
	"io/fs"
	"regexp"
	"slices"
	"strings"
)

// The search only finds exceptions and names to report. The patterns apply at any depth.
const (
	maxDepth   = 5
	maxEntries = 50_000
)

var (
	envFile = regexp.MustCompile(`^\.env\.|\.env$`)
	// public matches the path of a template, or of a file that tests read.
	public = regexp.MustCompile(`(?i)(^|[/._-])(examples?|sample|template|tmpl|tpl|dist|defaults?|schema)(\.[^/]*)?$|(^|/)(tests?|testdata|fixtures|__tests__|examples?)/`)
	// usual are the endings that have an exception whether or not such a file exists.
	usual     = regexp.MustCompile(`\.(example|sample|template)$`)
	installed = []string{".git", "node_modules", ".venv", "venv", ".tox", "target", "vendor"}
	globMarks = regexp.MustCompile(`[\\*?\[]`)
)

func (f *Findings) findSecrets(project fs.FS) {
	f.Hide = []string{"*.env", ".env.*", "!*.example", "!*.sample", "!*.template"}
	entries := 0
	// A folder that cannot be listed keeps the patterns.
	_ = fs.WalkDir(project, ".", func(path string, d fs.DirEntry, err error) error {
		if entries++; err != nil || entries > maxEntries {
			return fs.SkipDir
		}
		matches := envFile.MatchString(d.Name()) && !usual.MatchString(d.Name())
		switch {
		case !matches:
		case public.MatchString(path) || d.IsDir() && isVenv(project, path):
			f.Hide = append(f.Hide, "!/"+globMarks.ReplaceAllString(path, `\$0`))
		default:
			f.Secrets = append(f.Secrets, path)
		}
		if d.IsDir() && (matches || slices.Contains(installed, d.Name()) || strings.Count(path, "/") >= maxDepth-1) {
			return fs.SkipDir
		}
		return nil
	})
}

func isVenv(project fs.FS, dir string) bool {
	_, err := fs.Stat(project, dir+"/pyvenv.cfg")
	return err == nil
}
