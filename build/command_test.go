package build

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/fetch"
	"boxbuild/internal/kind"
	"boxbuild/pins"
)

func TestAResolverRunsOnTheBuilder(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	job := &kind.Job{Next: pins.Locked()}
	command := kind.Command{
		Name: "test: ask", Box: job.Stock,
		Args:  []string{"sh", "-c", `cat question; ls /in; echo "$LOGIN"; head -c 9000000 /dev/zero; curl -fsS -o /dev/null "$INDEX/pip/"`},
		Files: map[string][]byte{"question": []byte("why\n")},
		Tools: func(pins.Platform) []fetch.Input { return new(Box).inputs(pins.Box{Pip: b.box.Pip}.Artifacts()) },
	}
	fetcher, err := b.fetcher()
	require.NoError(t, err)
	command.Env = map[string]string{"LOGIN": "s3cret", "INDEX": fetcher.Sources().PyPI.URL}
	out, err := b.run(t.Context(), command)
	require.NoError(t, err)
	assert.Equal(t, "why\n"+b.box.Pip.File+"\ns3cret\n"+strings.Repeat("\x00", 9000000), string(out))

	command.Args = []string{"sh", "-c", `echo "no https://me:$LOGIN@index.example/x" >&2; exit 1`}
	_, err = b.run(t.Context(), command)
	assert.ErrorContains(t, err, "test: ask says:\nno https://")
	assert.NotContains(t, err.Error(), "s3cret")
}
