package conda

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/pins"
)

func TestCheckNamesWhatIsWrongWithALock(t *testing.T) {
	locked := func(name, version string, requires ...string) pins.CondaPackage {
		return pins.CondaPackage{
			Name: name, Version: version, File: "linux-64/" + name + "-" + version + "-0.conda",
			Size: 1, SHA256: strings.Repeat("a", 64), Requires: requires,
		}
	}
	for want, spoil := range map[string]func(*pins.Conda){
		"":                         func(*pins.Conda) {},
		"which python needs":       func(c *pins.Conda) { c.Packages = c.Packages[:2] },
		"pip: wanted a package":    func(c *pins.Conda) { c.Packages = c.Packages[1:] },
		"extra: wanted nothing":    func(c *pins.Conda) { c.Packages = append(c.Packages, locked("extra", "1")) },
		"python=3.1, found 3.11.2": func(c *pins.Conda) { c.Packages[1] = locked("python", "3.11.2", "zlib") },
		"zlib: wanted an indirect dependency, found a direct": func(c *pins.Conda) { c.Chosen = append(c.Chosen, "zlib") },
		"zlib: wanted a size":          func(c *pins.Conda) { c.Packages[2].SHA256 = "" },
		"found linux-aarch64/":         func(c *pins.Conda) { c.Packages[2].File = "linux-aarch64/zlib-1-0.conda" },
		"found linux-64/../":           func(c *pins.Conda) { c.Packages[2].File = "linux-64/../zlib-1-0.conda" },
		"found https://mirror.example": func(c *pins.Conda) { c.Channel = "https://me:pw@mirror.example" },
	} {
		box := pins.Box{Platform: pins.AMD64, Conda: pins.Conda{
			Channel: "https://channel.example", Chosen: []string{"pip", "python"},
			Packages: []pins.CondaPackage{locked("pip", "26", "python"), locked("python", "3.1.4", "zlib"), locked("zlib", "1")},
		}}
		spoil(&box.Conda)
		problems := check(pins.Declaration{Conda: []string{"python=3.1"}}, box)
		if want == "" {
			assert.Empty(t, problems)
		} else if assert.Len(t, problems, 1, want) {
			assert.Contains(t, problems[0].String(), want)
		}
	}
}

func TestSpecs(t *testing.T) {
	for spec, want := range map[string]string{
		"go": "go", "python=3.11": "python", "nodejs >=20,<23": "nodejs", "python=3.14=*_cp314t": "python", "_openmp_mutex==4.5": "_openmp_mutex",
	} {
		name, err := nameOf(spec)
		require.NoError(t, err)
		assert.Equal(t, want, name)
	}
	for spec, want := range map[string]string{
		"": "not a conda package", "node@22": "python=3.11", "go=": "not a", "go[url=x]": "not a", "https://x.example/a.conda": "not a",
		"bioconda::samtools": "names a channel", "git=2": "git guard", strings.Repeat("a", maxSpec+1): "limit",
	} {
		_, err := nameOf(spec)
		assert.ErrorContains(t, err, want, spec)
	}
}

func FuzzASpecNamesOnlyAPackage(f *testing.F) {
	f.Add("python=3.11")
	f.Add("a::b[channel=c]")
	f.Fuzz(func(t *testing.T, spec string) {
		if name, err := nameOf(spec); err == nil {
			assert.True(t, name != "" && strings.HasPrefix(spec, name))
			assert.False(t, strings.ContainsAny(spec, ":/[\n\x1b"))
		}
	})
}

func FuzzAnAnswerThatPassesNamesOnlyTheChannelsFiles(f *testing.F) {
	f.Add(`{"Channel":"https://a.example","Packages":[{"Name":"go","Version":"1.26","File":"noarch/go-1.26-0.conda","Size":1,"SHA256":"` + strings.Repeat("a", 64) + `"}]}`)
	f.Fuzz(func(t *testing.T, output string) {
		var a solveResult
		if json.Unmarshal([]byte(output), &a) != nil {
			return
		}
		box := pins.Box{Platform: pins.AMD64, Conda: pins.Conda{Channel: a.Channel, Chosen: []string{"go"}, Packages: a.Packages}}
		if len(check(pins.Declaration{Conda: []string{"go=1.26"}}, box)) == 0 {
			for _, artifact := range box.Artifacts() {
				assert.Regexp(t, `^(noarch|linux-64)/[^/?#%\s]+$`, artifact.File)
				assert.Len(t, artifact.SHA256, 64)
			}
		}
	})
}
