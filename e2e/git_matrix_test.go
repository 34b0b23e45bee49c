package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// A gitScene is a repository on main. Its branches "other", which has diverged, and
// "next", which is ahead, do something to the scene's files.
type gitScene struct {
	name, files string
	// base is run before the first commit, change on the branches, and last on main.
	base, change, last string
	// fixed is set if the file is hidden or read-only in the box.
	fixed, untracked bool
}

const (
	projectFiles = "boxbuild.toml boxbuild.lock .husky/pre-commit .env"
	useHusky     = `put .husky/_/.gitignore '*'; git config core.hooksPath .husky/_`
	write        = `for f in $FILES; do put $f '# first'; done`
	rewrite      = `for f in $FILES; do put $f '# second'; done`
	remove       = `rm $FILES`
	ignoredEnv   = `put sub/.env KEY=real; put .git/info/exclude .env`
	ownHook      = `put sub/check true; chmod +x sub/check; ln -s ../../sub/check .git/hooks/pre-push`
)

var gitScenes = []gitScene{
	{name: "project-changed", files: projectFiles, base: write, change: rewrite, last: useHusky},
	{name: "project-added", files: projectFiles, change: write, last: useHusky},
	{name: "project-deleted", files: projectFiles, base: write, change: remove, last: useHusky},
	{name: "hidden-kept", files: "sub/named", base: write, fixed: true},
	{name: "hidden-changed", files: "sub/named", base: write, change: rewrite, fixed: true},
	{name: "hidden-added", files: "sub/named", change: write},
	{name: "hidden-deleted", files: "sub/named", base: write, change: remove, fixed: true},
	{name: "ignored-kept", files: "sub/.env", last: ignoredEnv, fixed: true, untracked: true},
	{name: "ignored-added", files: "sub/.env", change: write, last: ignoredEnv, fixed: true, untracked: true},
	{name: "hook-kept", files: "sub/check", last: ownHook, fixed: true, untracked: true},
	{name: "hook-added", files: "sub/check", change: write, last: ownHook, fixed: true, untracked: true},
}

var gitCommands = []struct {
	// before is run on the host.
	name, before, command string
	// aimed is set if the command names the files, and spares if it passes over untracked ones that are fixed.
	aimed, spares bool
}{
	{name: "switch", command: "git switch other"},
	{name: "checkout", command: "git checkout -fb new other"},
	{name: "alias", before: "git config alias.co checkout", command: "git -C sub co --detach next"},
	{name: "merge", command: "git merge -m merged other"},
	{name: "fast-forward", command: "git merge --ff-only next"},
	{name: "rebase", command: "git rebase other"},
	{name: "rebase-other", before: "put a edit", command: "git rebase --autostash --onto main other~ other"},
	{name: "pull", command: "git pull --ff-only . next"},
	{name: "pull-rebase", command: "git pull --rebase . other"},
	{name: "reset", before: "put a edit", command: "git reset --hard other"},
	{name: "cherry-pick", command: "git cherry-pick main..other"},
	{name: "revert", command: "git revert --no-edit undo"},
	{name: "restore", command: "git restore --source other -SW ."},
	{name: "checkout-paths", command: "git checkout other -- ."},
	{name: "am", command: "git format-patch -1 --stdout other | git am"},
	{name: "apply", command: "git diff main next | git apply"},
	{name: "stash", before: `put a edit; [ "$FIXED" ] || for f in $FILES; do [ ! -e $f ] || put $f '# edit'; done`, command: "git stash"},
	{name: "stash-pop", command: "git stash pop"},
	{name: "stash-u", before: "put sub/new new", command: "git stash -u", spares: true},
	{name: "stash-a", before: "put sub/new new; rm -rf .husky/_", command: "git stash -a && git stash apply", spares: true},
	{name: "stash-paths", before: "put sub/new new", command: "git stash push -a -- sub", spares: true},
	{name: "clean", before: "put sub/new new; put build/out out; rm -rf .husky/_", command: "git clean -fdx", spares: true},
	{name: "clean-ignored", before: "put sub/new new; put .git/info/exclude sub; rm -rf .husky/_", command: "git clean -fdX", spares: true},
	{name: "mv", command: "git mv $FILES dest", aimed: true},
	{name: "mv-beside", command: "git mv sub/b dest"},
	{name: "rm", command: "git rm -r --ignore-unmatch a $FILES", aimed: true},
}

// gitMatrixPrelude makes commits equal on both sides. state prints all that a user could lose.
const gitMatrixPrelude = `
export GIT_AUTHOR_NAME=a GIT_AUTHOR_EMAIL=a@example.invalid GIT_AUTHOR_DATE='1700000000 +0000'
export GIT_COMMITTER_NAME=a GIT_COMMITTER_EMAIL=a@example.invalid GIT_COMMITTER_DATE='1700000000 +0000'
put() { mkdir -p "$(dirname "$1")"; printf '%s\n' "$2" >"$1"; }
save() { git add -Af; git commit -qm "$1"; }
state() {
	grep -r --exclude-dir=.git '' . | sort; git ls-files -s; git show-ref --head; cat .git/HEAD
	for f in MERGE_HEAD CHERRY_PICK_HEAD REVERT_HEAD rebase-merge rebase-apply sequencer index.lock; do [ ! -e .git/$f ] || echo $f; done
}
`

func (s gitScene) variables() string {
	return fmt.Sprintf("FILES='%s' FIXED=%s\n", s.files, map[bool]string{true: "yes"}[s.fixed])
}

// make leaves a stash with the change, and a branch "undo" whose reversal is the change.
func (s gitScene) make() string {
	return s.variables() + fmt.Sprintf(`git init -q -b main --template= $OUTSIDE/%s; cd $OUTSIDE/%[1]s; mkdir .git/hooks
put a a; put sub/b b; put dest/c c; %s
save base; git switch -qc other; put other other; %s
save other; git switch -qc undo; git revert -n HEAD; save undo
git switch -q main; put main main; save main; git switch -qc next; git cherry-pick other >/dev/null
git switch -q main; git cherry-pick -n other; git stash -q; %s
`, s.name, s.base, s.change, s.last)
}

func TestGitDoesAsOnTheHostOrChangesNothing(t *testing.T) {
	t.Parallel()
	// The guard takes 64 repositories.
	for scenes := range slices.Chunk(gitScenes, 64/len(gitCommands)) {
		t.Run(scenes[0].name, func(t *testing.T) {
			inEachBox(t, func(t *testing.T, h gitHost, box func(string) (string, string)) { compareWithHost(t, h, box, scenes) })
		})
	}
}

func compareWithHost(t *testing.T, h gitHost, box func(string) (string, string), scenes []gitScene) {
	var setup, inBox, after strings.Builder
	for _, s := range scenes {
		fmt.Fprintf(&setup, "(%s)\n%s", s.make(), s.variables())
		inBox.WriteString(s.variables())
		for _, c := range gitCommands {
			name, aside, back := s.name+"."+c.name, ":", ":"
			if c.spares && s.untracked {
				aside, back = "mv $FILES ../aside", "mkdir -p sub; mv ../aside $FILES"
			}
			run := fmt.Sprintf("if (%s) >../%s.said 2>&1; then echo ok; else echo failed; fi >../%[2]s.end", c.command, name)
			fmt.Fprintf(&setup, "cp -a $OUTSIDE/%s %s; (cd %[2]s; %s\nstate >$OUTSIDE/%[2]s.before)\n", s.name, name, c.before)
			fmt.Fprintf(&setup, "cp -a %s $OUTSIDE; (cd $OUTSIDE/%[1]s; %s; %s; %s; state >../%[1]s.host)\n", name, aside, run, back)
			fmt.Fprintf(&inBox, "(cd %s; %s)\n", name, run)
			fmt.Fprintf(&after, "(cd %s; state >$OUTSIDE/%[1]s.box)\n", name)
		}
	}
	h.sh(gitMatrixPrelude + `printf '[run]\nhide = ["named"]\n' >boxbuild.toml` + "\n" + setup.String())
	box(gitMatrixPrelude + inBox.String())
	h.sh(gitMatrixPrelude + after.String())

	for _, s := range scenes {
		for _, c := range gitCommands {
			name := s.name + "." + c.name
			read := func(dir, what string) string {
				data, err := os.ReadFile(filepath.Join(dir, name+what))
				require.NoError(t, err)
				return string(data)
			}
			said, state := read(h.dir, ".said"), read(h.outside, ".box")
			if strings.Contains(said, "was not run") {
				assert.True(t, s.fixed && (s.change != "" || c.aimed), "%s needs no refusal\n%s", name, said)
				assert.Contains(t, said, s.files, name)
				assert.Equal(t, "failed\n"+read(h.outside, ".before"), read(h.dir, ".end")+state, name)
			} else {
				assert.Equal(t, read(h.outside, ".end")+read(h.outside, ".host"), read(h.dir, ".end")+state, "%s\n%s", name, said)
			}
		}
	}
}

func TestGitAcrossChangesOfTheProjectsOwnFiles(t *testing.T) {
	inEachBox(t, func(t *testing.T, h gitHost, box func(string) (string, string)) {
		h.sh(gitMatrixPrelude + `FILES='boxbuild.toml .husky/pre-commit .env'; repo .; ` + useHusky + `; put .husky/_/h old; ` + write + `
git add -A; git commit -qm first; git switch -qc team; ` + rewrite + `; git commit -qam second
git switch -q main; put mine mine; git add mine; git commit -qm mine; put boxbuild.toml '# edited'`)
		stdout, _ := box(`git stash -q; git switch -q team; git switch -q main; git pull -q --rebase . team; git reset -q --hard team~
git stash pop -q; git checkout -q .; git merge -q team; git status --porcelain
git config core.hooksPath .husky/_; rm .husky/_/h; echo new >.husky/_/h`)
		assert.Empty(t, stdout)
		assert.Equal(t, "# second\n# second\n# second", h.sh("git status --porcelain; git stash list; cat boxbuild.toml .husky/pre-commit .env"))

		h.sh("git rm -q --cached boxbuild.toml; git commit -qm 'as before init'")
		stdout, _ = box("git stash -qu; test ! -e boxbuild.toml; git stash pop -q >/dev/null; git status --porcelain")
		assert.Equal(t, "?? boxbuild.toml\n", stdout)
	})
}

func TestAHiddenFileIsNeverCommittedEmpty(t *testing.T) {
	inEachBox(t, func(t *testing.T, h gitHost, box func(string) (string, string)) {
		h.sh(gitMatrixPrelude + `repo .; printf '[run]\nhide = ["named*", "vault/"]\n' >boxbuild.toml; put .gitattributes 'named.bin filter=lfs'
for f in named named.bin sub/named vault/key "named	tab"; do put "$f" secret; done; put a a; save files
git switch -qc other; put named changed; put vault/new new; git commit -qam other; git add vault; git commit -qm new; git switch -q main; put .env KEY=real`)
		before := h.sh("git ls-tree -r HEAD")
		stdout, stderr := box(`cat named vault/key; git status --porcelain -- named named.bin sub vault
try() { if "$@" >/dev/null; then echo "did: $*"; fi; }
try git bisect start other main; git bisect reset >/dev/null 2>&1
git commit -qa --allow-empty -m wrapped || true; /usr/bin/git commit -qa --allow-empty -m plain
git rm -q --cached named; git -c alias.both='!git reset -q && git commit -q --allow-empty -m alias named' both
try git add -f .env; try /usr/bin/git add -f .env; try git mv sub moved; try git rm -r vault; try git cherry-pick other
git read-tree other; GIT_INDEX_FILE=/tmp/index git read-tree other; git read-tree main; try env GIT_INDEX_FILE=/tmp/index git checkout-index -f named
if mv sub moved 2>/dev/null; then git add moved || true; git ls-files moved; mv moved sub; fi`)
		assert.Empty(t, stdout)
		for _, line := range []string{".env is hidden in the box", "sub/named (hidden", "vault/key (hidden", "vault/new (hidden", "named is hidden or read-only"} {
			assert.Contains(t, stderr, line)
		}
		assert.Equal(t, before+"\n?? .env", h.sh("git ls-tree -r HEAD; git status --porcelain"))
	})
}

func TestGitStopsBeforeAStepThatItCannotFinish(t *testing.T) {
	inEachBox(t, func(t *testing.T, h gitHost, box func(string) (string, string)) {
		h.sh(gitMatrixPrelude + `printf '[run]\nhide = ["named"]\n' >boxbuild.toml
for r in mine renamed begun; do (repo $r; cd $r; put a a; seq 20 >old; save base); done
(cd mine; git branch start; put named secret; save mine; put a b; save later)
(cd renamed; git switch -qc other; echo 21 >>old; save edit; git switch -q main; git mv old named; save rename)
(cd begun; put named one; save one; git switch -qc other; put a b; save b; put named two; save two; git switch -q main; put a c; save c
	! git cherry-pick main..other >/dev/null 2>&1; put a b; git add a)
git init -q unborn; put unborn/named own; (cd mine; submodule lib $OUTSIDE/lib; repo inner)`)
		const state = gitMatrixPrelude + "for r in mine renamed begun; do (cd $r; state); done; ls unborn"
		before := h.sh(state)
		stdout, stderr := box(`try() { if git "$@" >/dev/null; then echo "did: $*"; fi; }
git -C mine rebase -q HEAD~3; git -C mine pull -q --rebase . start; git -C mine clean -nffdx >/dev/null
try -C mine rebase -f HEAD~3; try -C mine reset --har HEAD~3; try -C mine switch --orphan new
echo named | try -C mine rm --pathspec-from-file=-; try -C mine rm lib; try -C mine submodule deinit lib; try -C mine clean -ffd
try -C renamed merge other; try -C begun cherry-pick --continue; try -C unborn pull ../mine main`)
		assert.Empty(t, stdout)
		assert.Equal(t, 10, strings.Count(stderr, "was not run"), stderr)
		assert.Equal(t, before, h.sh(state))
	})
}
