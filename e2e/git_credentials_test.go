package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestTheBoxSeesNoCredentialOfGit(t *testing.T) {
	inEachBox(t, func(t *testing.T, h gitHost, box func(string) (string, string)) {
		h.sh(`repo .; submodule lib $OUTSIDE/lib; repo node_modules/dep; url=https://me:hunter2@git.example/a
git clone -q . $OUTSIDE/origin; (cd $OUTSIDE/origin; commit); git -c url.$OUTSIDE/origin.insteadOf=$url pull -q $url main
grep -q hunter2 .git/logs/HEAD
for r in . lib node_modules/dep; do git -C $r remote add up $url; done
git config http.https://git.example/.extraheader 'AUTHORIZATION: basic hunter2'
git config credential.helper 'store --file saved'; echo $url >saved
git config include.path ../local; git config -f local github.token hunter2; git config -f local team.name blue
git config extensions.worktreeConfig true; git config --worktree http.proxy me:hunter2@proxy.example:3128
printf '# was hunter2\n' >>.git/config; printf 'node_modules\n' >>.git/info/exclude`)
		const files = "cat .git/config .git/config.worktree .git/modules/lib/config local saved"
		before := h.sh(files)
		stdout, _ := box(`git remote get-url up; git -C lib remote get-url up; git config team.name; git config a.b c; git add -A; git status --porcelain
commit; grep -rsl hunter2 . /mnt /var/tmp /tmp || true`)
		assert.Equal(t, "https://git.example/a\nhttps://git.example/a\nblue\n", stdout)
		assert.Equal(t, before, h.sh(files))
		assert.Equal(t, "commit: again\npull -q https://xxxxxxxxxx@git.example/a main: Fast-forward", h.sh("git reflog -2 --format=%gs"))
	})
}
