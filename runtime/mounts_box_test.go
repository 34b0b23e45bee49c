package runtime_test

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/testbox"
	"boxbuild/runtime"
)

const makeProject = `
mkdir -p app/conf secrets/deep box/files
for f in .env.prod app/conf/.env.dev secrets/key secrets/deep/tracked; do echo s3cret >$f; done
echo example >.env.example; echo first >settings; echo pip >box/files/pip.conf; chmod +x secrets/key; ln -s key secrets/link
git init -q -b main; git add .; git commit -qm first
git checkout -qb other; echo second >settings; git commit -qam second; git checkout -q main
echo s3cret | tee .env.local >secrets/untracked
git init -q secrets/nested; git -C secrets/nested config my.token s3cret; echo /secrets/nested >.git/info/exclude`

const useProject = `
cd "$1"
no() { if "$@" 2>/dev/null; then echo "allowed: $*"; fi; }
no grep -rl s3cret . /data
cat .env.example settings box/files/pip.conf /data/set
git status --short
no touch secrets/new; no mv secrets s; no rm .env.prod
no touch settings; no rm settings; no mv settings b; no touch box/files/new; no mv box b
no touch /data/new; no touch /mnt/lib/.git/hooks/pre-commit
touch box/new /mnt/lib/.envrc; git add -A; git commit -qm new; git show --format= --name-only
git checkout -q other 2>&1 | grep -c 'settings (read-only in the box)'
git branch --show-current; git status --short; git fsck --no-dangling; cat settings`

func TestHiddenReadOnlyAndFurtherFolders(t *testing.T) {
	image := testbox.Image(t)
	for _, kind := range []string{"run", "sandbox"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			identity := map[string]string{"GIT_USER_NAME": "A", "GIT_USER_EMAIL": "a@example.com"}
			folder := func(script string) string {
				dir := testbox.Workspace(t)
				cmd := exec.Command("sh", "-ec", `git() { command git -c safe.directory='*' -c user.name=A -c user.email=a@example.com "$@"; }
					`+script+"\nchown -hR \"$(ls -nd . | awk '{print $3}')\" .")
				cmd.Dir = dir
				testbox.Must(t, cmd)
				return dir
			}
			project, data, lib := folder(makeProject), folder("echo set >set; echo s3cret >.env.data"), folder("git init -q")
			spec := runtime.Spec{
				Image: image, Env: identity,
				Hide:     []string{".env.*", "!.env.example", "secrets/"},
				ReadOnly: []string{project + "/settings", project + "/box/files", project + "/missing", project + "/secrets/key"},
				Mounts:   []runtime.Mount{{Source: data, Target: "/data", ReadOnly: true}, {Source: lib, Target: "/mnt/lib"}},
			}
			var output, warnings strings.Builder
			engine, err := runtime.Connect(t.Context(), runtime.Options{StateDir: t.TempDir(), Warn: func(w string) { warnings.WriteString(w) }})
			require.NoError(t, err)
			defer func() { _ = engine.Close() }()
			streams := runtime.Streams{Stdout: &output, Stderr: &output}

			if kind == "run" {
				_, err = engine.Run(t.Context(), runtime.RunOptions{Spec: spec, Workspace: project, Command: []string{"sh", "-c", useProject, "sh", "."}, Streams: streams})
				require.NoError(t, err)
			} else {
				boxes := engine.Sandboxes()
				_, err = boxes.Create(t.Context(), "w", runtime.CreateOptions{Spec: spec, Repos: []runtime.Repo{{Name: "app", Path: project}}})
				require.NoError(t, err)
				defer func() { _, _ = boxes.Destroy(t.Context(), "w", runtime.DestroyOptions{}) }()
				_, err = boxes.Start(t.Context(), "w")
				require.NoError(t, err)
				_, err = boxes.Exec(t.Context(), "w", runtime.ExecOptions{Command: []string{"sh", "-c", useProject, "sh", "app"}, Streams: streams})
				require.NoError(t, err)
				_, err = boxes.Stop(t.Context(), "w", runtime.StopOptions{})
				require.NoError(t, err)

				require.NoError(t, os.Remove(project+"/settings"))
				_, err = boxes.Start(t.Context(), "w")
				assert.ErrorContains(t, err, "cannot mount /workspace/app/settings; put it back")
			}
			assert.Equal(t, "example\nfirst\npip\nset\nbox/new\n1\nmain\nfirst\n", output.String())
			assert.Contains(t, warnings.String(), ".envrc")
			assert.NotContains(t, warnings.String(), "unguarded")
			secret, err := os.ReadFile(project + "/secrets/key")
			require.NoError(t, err)
			assert.Equal(t, "s3cret\n", string(secret))
		})
	}
}
