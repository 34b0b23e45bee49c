package clone

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/fault"
)

func TestACloneHasTheCommitAndTheUncommittedChanges(t *testing.T) {
	r := newRig(t, `git tag -am one v1; git branch other; put a changed; git rm -q b; put 'new "é" file' new; put run x; chmod +x run; ln -s a link
put ignored x; put local x; echo local >>.git/info/exclude; git remote add origin https://token@example.invalid/r; put .git/hooks/pre-commit false`)
	assert.Equal(t, " M a\n D b\n?? link\n?? \"new \\\"é\\\" file\"\n?? run", r.inBox("put local y; git -c core.quotePath=false status -s"))
	assert.Equal(t, "changed\nmain\nv1\na", r.inBox("cat a; git branch --format='%(refname:short)'; git describe; readlink link; git remote; test -x run"))
	r.inBox("test ! -e ignored; test ! -e .git/hooks/pre-commit; git fsck --strict")
	assert.Equal(t, "D  b", r.onHost("git status -s b"), "the host's index is as it was")
	assert.True(t, r.repo.Knows(t.Context(), "id"))

	r.onHost("git gc -q --prune=now")
	changes, commits, err := r.receive().Changes(t.Context())
	require.NoError(t, err)
	assert.Empty(t, changes)
	assert.Zero(t, commits)
}

func TestHiddenFilesStayBehind(t *testing.T) {
	r := newRig(t, "put keys/old committed; commit keys; put keys/old newer; put keys/new new; put .env SECRET", "keys", ".env")
	assert.Equal(t, "a\nb", r.inBox("ls; git status -s; test ! -e .env"))
	assert.NotRegexp(t, "SECRET|newer", r.inBox("git cat-file --batch-all-objects --batch"))
	assert.Contains(t, r.warnings, `"keys/old"`)

	r.inBox("put a work; commit work")
	r.mustApply(FastForward)
	assert.Equal(t, "newer\nnew\nSECRET\nwork", r.onHost("cat keys/old keys/new .env a"))
}

func TestRepositoriesOfEveryShapeCanBeClonedAndApplied(t *testing.T) {
	for name, setup := range map[string]string{
		"shallow": "put b 2; commit second; git rev-parse HEAD >.git/shallow",
		"partial": "put b 2; commit second; git config remote.origin.promisor true",
		"sha256":  "rm -rf .git; git init -qb main --object-format=sha256; commit first",
		"crlf":    `git config core.autocrlf true; printf 'b\r\n' >b`,
		"sparse":  "put in/x x; put out/y y; commit more; git sparse-checkout set in",
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, setup)
			assert.Empty(t, r.inBox("git status -s; git log >/dev/null; put a work; commit work"))
			r.mustApply(FastForward)
			assert.Equal(t, "work\n\na", r.onHost("git show --name-only --format=%s"))
		})
	}
}

// cloneOfAServer replaces the host's repository by a clone of it, after two tags and more commits.
const cloneOfAServer = `put dir/old 1; commit 1; git tag -am one v1; put dir/old 2; commit 2; git tag light; put dir/old 3; put far/x x; commit 3; put b 4; commit 4
git config uploadpack.allowFilter true; mv .git ../server; find . -mindepth 1 -delete; git clone -q "file://$(cd ../server; pwd)" . `

func TestACloneDescribesItselfAsItsRepositoryDoes(t *testing.T) {
	for name, options := range map[string]string{
		"whole":                "",
		"long ids":             "--config core.abbrev=11",
		"blobless":             "--filter=blob:none",
		"treeless":             "--filter=tree:0",
		"shallow":              "--depth 4",
		"too shallow":          "--depth 1",
		"shallow and blobless": "--depth 4 --filter=blob:none",
		"sparse and blobless":  "--sparse --filter=blob:none",
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, cloneOfAServer+options+"; rm -rf ../server; put a dirty")
			const describe = "git describe --always --dirty; git describe --always --tags; git log --format=%s; git status -s"
			assert.Equal(t, r.onHost(describe), r.inBox(describe))
			assert.Empty(t, r.inBox("git remote; git fsck --strict --no-dangling; git gc -q"))
			assert.Empty(t, named(r.receive()))

			r.inBox("put b work; git commit -qm work b")
			r.mustApply(FastForward)
			assert.Equal(t, "work", r.onHost("cat b"))
		})
	}
}

func TestWhatACloneWouldLackIsRefusedByName(t *testing.T) {
	for want, setup := range map[string]string{
		`submodules, and this repository has "lib"`:        "git init -q lib; git -C lib commit -q --allow-empty -m x; commit lib 2>/dev/null",
		`Git LFS files, and this repository has "big.bin"`: "put .gitattributes '*.bin filter=lfs'; put big.bin x",
		"has no commit to clone":                           "git checkout -q --orphan new",
	} {
		t.Run(want[:7], func(t *testing.T) {
			r := newRig(t, setup)
			assert.ErrorIs(t, r.seedError, fault.ErrInvalid)
			assert.ErrorContains(t, r.seedError, want)
			assert.False(t, r.repo.Knows(t.Context(), "id"))
		})
	}
}

func TestAnObjectThatTheHostLacksIsNamed(t *testing.T) {
	r := newRig(t, `old=$(git rev-parse HEAD:a | sed 's,..,&/,'); put a new; commit new; rm -f .git/objects/$old`)
	assert.ErrorContains(t, r.seedError, "git pack-objects: ")
	assert.ErrorContains(t, r.seedError, r.onHost("git rev-parse HEAD^:a"))
}
