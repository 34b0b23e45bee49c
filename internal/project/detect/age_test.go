package detect

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOnlyAFilesOwnExactVersionOverridesTheMinimumAge(t *testing.T) {
	young := index
	young.Conda = func(...string) (oldEnough, tooNew map[string][]string, err error) {
		oldEnough, _, err = index.Conda()
		tooNew = map[string][]string{}
		for name, versions := range map[string]string{
			"nodejs": "22.21.0 28.0.0", "python": "3.11.11 3.16.0", "go": "1.26.4 1.27.0 1.28.1", "rust": "1.97.0",
			"rust-std-wasm32-unknown-unknown": "1.97.0", "just": "1.50.0",
		} {
			tooNew[name] = strings.Fields(versions)
		}
		return oldEnough, tooNew, err
	}
	young.HasGo = func(string) (bool, error) { return true, nil }
	const wasm = "\"\ntargets = [\"wasm32-unknown-unknown\"]"
	for _, c := range []struct{ file, content, want, tooNew, says string }{
		{file: ".nvmrc", content: "22.21.0", want: "nodejs=22.21.0"},
		{file: ".nvmrc", content: "22", want: "nodejs=22", tooNew: "22.21.0"},
		{file: ".nvmrc", content: "28", want: "nodejs=26", tooNew: "28.0.0"},
		{file: ".python-version", content: "3.11.10", want: "python=3.11.9", tooNew: "3.11.11"},
		{file: "pyproject.toml", content: requires("==3.11.11"), want: "python=3.11.11"},
		{file: "pyproject.toml", content: requires(">=3.16.0"), says: "conda-forge's 3.16.0 is under the minimum age"},
		{file: "pyproject.toml", content: requires(">3.11.9,<=3.11.11"), says: "conda-forge's 3.11.11 is under the minimum age"},
		{file: "go.mod", content: "module a\ngo 1.26.1", want: "go>=1.26.1,<1.27", tooNew: "1.26.4"},
		{file: "go.mod", content: "module a\ngo 1.26.4", want: "go=1.26.4"},
		{file: "go.mod", content: "module a\ngo 1.27", want: "go=1.27.0"},
		{file: "go.mod", content: "module a\ngo 1.28.0", want: "go"},
		{file: "rust-toolchain.toml", content: "[toolchain]\nchannel = \"1.97.0" + wasm, want: "rust=1.97.0 rust-std-wasm32-unknown-unknown"},
		{file: "rust-toolchain.toml", content: "[toolchain]\nchannel = \"1.97" + wasm, want: "rust=1.96 rust-std-wasm32-unknown-unknown", tooNew: "1.97.0"},
		{file: "justfile", says: "has reached the minimum age"},
		{file: ".tool-versions", content: "poetry 2.1.3\npdm 2.20", want: "python:poetry==2.1.3 python:pdm==2.20.*"},
	} {
		t.Run(c.file+" "+c.content, func(t *testing.T) {
			project, err := Read(write(t, t.TempDir(), c.file, c.content))
			require.NoError(t, err)
			plan, err := project.Plan(young)
			if c.says != "" && err != nil {
				assert.ErrorContains(t, err, c.says)
				return
			}
			require.NoError(t, err)
			assert.Equal(t, c.want, specs(plan))
			assert.Contains(t, unused(plan), c.says)
			if c.want != "" {
				assert.Equal(t, c.tooNew, plan.Packages[0].TooNew)
			}
		})
	}
}
