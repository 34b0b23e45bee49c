package verify

import (
	"strings"
	"testing"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/kind/apt/apttest"
)

func TestWhatDiffersBetweenBuildsIsAttributed(t *testing.T) {
	ref, _ := smallBox()
	ref.history[0].CreatedBy = "boxbuild: all"
	ref.addDeb(t, apttest.Package{Name: "daemon", Files: map[string]string{"/usr/bin/d": "#!d", "/var/lib/own/README": ""}})
	ref.addDeb(t, apttest.Package{Name: "other", Files: map[string]string{"/var/lib/other/README": ""}})
	compare := func(first, second *layer) []string {
		differences, err := ref.compareBuilds([]*layer{first}, []*layer{second})
		require.NoError(t, err)
		return named(differences)
	}
	build := func(word string) *layer {
		return layerOf(t, file("/usr/bin/d", word), file("/var/lib/own/deep/id", word), file("/var/log/daemon.log", word),
			file("/var/lib/"+word, ""), file("/var/lib/same", ""))
	}
	assert.Equal(t, []string{
		"image layer all /var/lib/one", "image layer all /var/lib/two",
		"apt daemon /usr/bin/d", "apt daemon /var/lib/own/deep/id", "apt daemon /var/log/daemon.log",
	}, compare(build("one"), build("two")))
	assert.Empty(t, compare(build("one"), build("one")))

	a, b := file("/a", ""), file("/b", "")
	assert.Equal(t, []string{"image layer all"}, compare(layerOf(t, a, b), layerOf(t, b, a)), "the same files in another order")
}

func TestALayerOfManyPackagesHasAShortName(t *testing.T) {
	description := "boxbuild: conda: a 1" + strings.Repeat(", b 2", 299)
	ref := reference{history: []ocispec.History{{CreatedBy: description}}}
	assert.Equal(t, owner{KindImage, "layer conda: a 1, b 2, b 2, b 2, b 2, and 295 more"}, ref.layerOwner(0))
}
