package clone

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// exactState adds what a checkout from git would not bring back.
func (r *rig) exactState() string {
	return r.hostState() + r.onHost(`find . -path ./.git -prune -o -type d -printf '%p %m\n' -o -printf '%p %m %T@ %l\n' | sort; ls .git; ls .git/objects | grep tmp || true`)
}

func TestAFullDiskChangesNothing(t *testing.T) {
	if os.Getuid() != 0 && testing.Short() {
		t.Skip("a short run needs no root, and this test mounts a tmpfs")
	}
	for name, host := range map[string]string{"clean": "", "conflict": "put b ours; commit ours"} {
		t.Run(name, func(t *testing.T) {
			parallelOnLinux(t)
			dir, outside := t.TempDir(), t.TempDir()
			require.NoError(t, syscall.Mount("tmpfs", dir, "tmpfs", 0, "size=2m"), "this test mounts a tmpfs, which needs root")
			t.Cleanup(func() { assert.NoError(t, syscall.Unmount(dir, syscall.MNT_DETACH)) })
			r := newRigIn(t, dir, "put gone/x x; chmod 700 gone; chmod 600 a; put dir/x x; put file x; ln -s "+outside+" link; commit more; put "+outside+"/x safe")
			r.inBox("rm -r gone dir file link; ln -s " + outside + " dir; put file/x x; put link/x x; put a new; put b theirs; put new/deep/x x; yes | head -c 150k >z")
			r.onHost(host + "\nput .gitignore uncommitted")
			before, failures := r.exactState(), map[bool]int{}

			// Each round has a little more room, so the disk fills at one step after another.
			filler := filepath.Join(dir, ".git", "info", "filler")
			for room := int64(0); ; room += 4<<10 + room/3 {
				require.ErrorIs(t, os.WriteFile(filler, make([]byte, 2<<20), 0o600), syscall.ENOSPC)
				info, err := os.Stat(filler)
				require.NoError(t, err)
				require.NoError(t, os.Truncate(filler, info.Size()-room))
				_, err = r.apply("")
				if err == nil {
					break
				}
				require.NotErrorIs(t, err, errHalfDone)
				require.NotContains(t, err.Error(), "damaged")
				require.Equal(t, before, r.exactState(), "%v", err)
				failures[regexp.MustCompile(`the disk is full.*unable to write file '?z`).MatchString(err.Error())]++
			}
			assert.NotZero(t, failures[true], "some rounds fail halfway through the files")
			assert.Equal(t, "new\nsafe", r.onHost("cat a "+outside+"/x; git fsck --no-dangling"))
		})
	}
}

func TestAFailureAfterTheFilesPutsThemBack(t *testing.T) {
	for _, lock := range []string{"refs/heads/main.lock", "index.lock"} {
		t.Run(lock, func(t *testing.T) {
			r := newRig(t, "put notes mine")
			r.inBox(`put a work; rm b notes; put "$(printf 'new/-"it'\''s"\n\\ $(x)')" x`)
			r.onHost("touch .git/" + lock)
			before := r.exactState()
			_, err := r.apply("")
			require.ErrorContains(t, err, "nothing was changed")
			assert.ErrorContains(t, err, lock)
			assert.Equal(t, before, r.exactState())
			r.onHost("rm .git/" + lock)
			r.mustApply(FastForward)
			assert.Equal(t, r.inBox("ls -R"), r.onHost("ls -R; git status -s"))
		})
	}
}

type counter struct{ bytes int }

func (c *counter) Write(p []byte) (int, error) {
	c.bytes += len(p)
	return len(p), nil
}

func TestOnlyNewObjectsCross(t *testing.T) {
	for name, keep := range map[string]string{"uncommitted": "true", "committed": "commit step", "amended": "git add -A; git commit -q --amend -m step"} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, "")
			r.inBox("head -c 2M /dev/urandom >large")
			for i := range 3 {
				r.inBox("put a " + strconv.Itoa(i) + "; " + keep)
				var sent counter
				_, err := r.receiveFrom(func(ctx context.Context, script string, args []string, in io.Reader, out io.Writer) error {
					return r.run(ctx, script, args, in, io.MultiWriter(out, &sent))
				})
				require.NoError(t, err)
				assert.Equal(t, i == 0, sent.bytes > 1<<20)
				r.mustApply(FastForward)
			}
			assert.Equal(t, "1", r.onHost("find .git -size +1M | wc -l"))
		})
	}
}
