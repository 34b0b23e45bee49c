package clone

import (
	"bufio"
	"context"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAPreviewShowsAllTheWorkAndLeavesNothing(t *testing.T) {
	r := newRig(t, "")
	r.inBox(`git switch -qc side; put side x; commit side; git switch -q main; put a stashed; git stash -q
put a one; commit one; git init -q inner; rm b; printf '\0' >bin; put ignored x`)
	const objects = "find .git/objects -type f | sort"
	before := r.onHost(objects)
	w := r.receive()
	changes, commits, err := w.Changes(t.Context())
	require.NoError(t, err)
	assert.Equal(t, []Change{
		{Path: "a", Status: "modified", Insertions: 1, Deletions: 1}, {Path: "b", Status: "deleted", Deletions: 1}, {Path: "bin", Status: "added", Binary: true},
	}, changes)
	assert.Equal(t, 1, commits)
	assert.Equal(t, []string{"the branch side", "the stash", "the repository inner"}, w.Left)
	assert.Equal(t, before, r.onHost(objects))
}

// These stand for a box whose git has been made to send anything.
func TestUnsafeOrIncompleteObjectsAreNotTaken(t *testing.T) {
	const send = `c=$(git commit-tree -m x -p HEAD "$tree"); printf '%s\n\n' $c; printf '%s\n' $c $tree $more | git pack-objects --stdout -q`
	entry := func(name string) string {
		return `more=$(git rev-parse HEAD^{tree}); tree=$(printf '040000 tree %s\t` + name + `\n' $more | git mktree);` + send
	}
	for name, script := range map[string]string{
		"dotgit":  entry(".git"),
		"DOTGIT":  entry(".GIT"),
		"parent":  entry(".."),
		"missing": `tree=$(printf '100644 blob %040d\tx\n' 1 | git mktree --missing);` + send,
		"cut":     `tree=$(git write-tree); (` + send + `) | head -c 100`,
		"option":  `printf '%s\n\n' --output=x`,
		"endless": "yes",
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, "")
			_, err := r.receiveFrom(func(ctx context.Context, _ string, _ []string, _ io.Reader, out io.Writer) error {
				return r.run(ctx, script, nil, nil, out)
			})
			assert.ErrorContains(t, err, "damaged or unsafe")
			r.onHost("git fsck --strict")
		})
	}
}

func FuzzHeader(f *testing.F) {
	f.Add(strings.Repeat("a", 40) + "\nthe stash\n\nPACK")
	f.Fuzz(func(t *testing.T, sent string) {
		if snapshot, left, err := readHeader(bufio.NewReader(strings.NewReader(sent))); err == nil {
			require.Empty(t, strings.Trim(snapshot, "0123456789abcdef"))
			require.LessOrEqual(t, len(left), maxLeft)
			require.True(t, strings.HasPrefix(sent, strings.Join(append([]string{snapshot}, left...), "\n")+"\n\n"))
		}
	})
}

func TestManyChangesLeaveNoFileForEachObject(t *testing.T) {
	r := newRig(t, "put .gitattributes '* text'; for i in $(seq 150); do put old/$i/x $i; done; commit many")
	r.inBox(`for i in $(seq 150); do put old/$i/x changed$i; put new/$i/x new$i; done; rm a b; put b/x x; chmod +x old/1/x
put "$(printf 'odd "\\\nname')" x; printf 'converted\r\n' >crlf; ln -s b link`)
	w, err := r.receiveFrom(func(ctx context.Context, script string, args []string, in io.Reader, out io.Writer) error {
		counting := strings.Replace(script, `echo "$snapshot"`, `echo "$snapshot"; echo "work $(git count-objects)"`, 1)
		return r.run(ctx, counting, args, in, out)
	})
	require.NoError(t, err)
	// The converted file, the link, the top folder, the snapshot, and the list of what the host has.
	assert.Regexp(t, "^[45] objects", named(w))
	assert.Equal(t, r.inBox("git add -A 2>/dev/null; git write-tree"), w.Tree)
}
