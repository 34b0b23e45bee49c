package gitguard

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"boxbuild/internal/box/listing"
	"boxbuild/internal/box/mounts"
)

func TestIncludesAreEvaluatedAsGitDoes(t *testing.T) {
	p := newProject(t, "repo .; git remote add o https://git.example/team/a; ln -s ws ../link; git config -f ../in a.b included")
	home := filepath.Dir(p.dir)
	t.Setenv("HOME", home)
	t.Setenv("GIT_CONFIG_GLOBAL", home+"/global")
	for _, condition := range []string{
		"gitdir:" + p.dir + "/", "gitdir:" + p.dir, "gitdir:" + p.dir + "/.git", "gitdir:ws/", "gitdir:s/", "gitdir:~/ws/", "gitdir:~/other/", "gitdir:./w*/",
		"gitdir:WS/", "gitdir/i:WS/", "gitdir:/", "onbranch:main", "onbranch:ma*", "onbranch:main/", "unknown:x",
		"hasconfig:remote.*.url:https://git.example/**", "hasconfig:remote.*.url:https://git.example/*",
	} {
		for _, after := range []string{"", "git config --global --add z.y x; put ../global '[a] b = last'"} {
			want := p.sh("rm -f ../global; git config --global a.b first; git config --global 'includeIf." + condition + ".path' in\n" + after + "\ngit config a.b")
			found := surveyFolders(mounts.Folders{{Source: p.dir, Target: "/workspace"}}, listing.In(p.state))
			assert.Equal(t, strings.TrimSpace(want), found.effective(found.guarded[0], usersFiles()...).get("a.b"), condition)
		}
	}
}
