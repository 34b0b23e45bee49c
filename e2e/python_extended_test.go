//go:build extended

package e2e

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"boxbuild/internal/testbox"
)

// unpackSource runs in the stock box. It puts a release's source archive in the workspace.
const unpackSource = `
	pip download --quiet --no-deps --no-binary "${1%==*}" --dest "$TMPDIR" "$1"
	tar -xf "$TMPDIR"/*.tar.gz --strip-components 1 --no-same-owner --no-overwrite-dir`

func TestExtendedRealProjectsPassTheirOwnTests(t *testing.T) {
	testbox.Image(t)
	// itsdangerous pins a freezegun that does not work on Python 3.13.
	for release, python := range map[string]string{"itsdangerous==2.2.0": "3.11", "flask==3.1.3": "", "markupsafe==3.0.3": "3.11"} {
		t.Run(release, func(t *testing.T) {
			p := team{t, testbox.Workspace(t)}
			p.must("run", "sh", "-ec", unpackSource, "sh", release)
			// As in a checkout. flask's tests read a .env, which is hidden unless git tracks it.
			hostScript(t, p.dir, `owner=$(stat -c %u:%g .); chown -R "$(id -u)" .; git init -q; git add -f .; chown -R "$owner" .`)
			if python != "" {
				p.write(".python-version", python+"\n")
			}
			p.must("init")
			if python != "" {
				removeImageOf(p)
			}
			assert.Contains(t, p.must("run", "setup.sh", "project"), "installed, for Python "+python)
			out := p.must("run", "pytest")
			assert.Regexp(t, `[1-9]\d+ passed`, out)
			t.Log(out[strings.LastIndex(out, "\n")+1:])
			if strings.HasPrefix(release, "markupsafe") {
				p.must("run", "sh", "-ec", "python -c 'import markupsafe._speedups'; mypy --version; ruff --version; ipython -c pass")
				p.must("verify-pins")
			}
		})
	}
}
