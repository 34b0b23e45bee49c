package cli

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/project"
	"boxbuild/runtime"
)

func parseBoxFlags(line string) (runtime.Spec, error) {
	var flags boxFlags
	cmd := &cobra.Command{}
	flags.add(cmd)
	if err := cmd.ParseFlags(strings.Fields(line)); err != nil {
		return runtime.Spec{}, usageError{err}
	}
	stock, err := project.Open(context.Background(), project.Options{File: project.NoFile})
	if err != nil {
		return runtime.Spec{}, err
	}
	return stock.Settings(flags.overrides())
}

func TestBoxFlagsBeatTheirVariables(t *testing.T) {
	t.Setenv("BOXBUILD_MEMORY", "1g")
	t.Setenv("BOXBUILD_PIDS_LIMIT", "64")
	t.Setenv("BOXBUILD_NETWORK", "allowlist")
	t.Setenv("BOXBUILD_ALLOW", "a.example, b.example")

	spec, err := parseBoxFlags("-m 1.5G --cpus 0.5 --allow c.example")
	require.NoError(t, err)
	assert.Equal(t, runtime.Limits{Memory: 3 << 29, CPUs: 0.5, Pids: 64}, spec.Limits)
	assert.Equal(t, []string{"a.example", "b.example", "c.example"}, spec.Network.Allow)

	spec, err = parseBoxFlags("--network none")
	require.NoError(t, err)
	assert.Equal(t, runtime.Network{Mode: runtime.NetworkNone}, spec.Network)

	t.Setenv("BOXBUILD_MEMORY", "lots")
	_, err = parseBoxFlags("")
	assert.ErrorContains(t, err, "BOXBUILD_MEMORY")
}

func TestBadBoxFlagsAreUsageErrors(t *testing.T) {
	for _, line := range []string{
		"-m 0", "-m 512", "-m -1", "-m 9e99", "--pids-limit -1", "--pids-limit 0", "--cpus -1", "-u alice", "-e =x",
		"-p http", "-p 0", "-p 70000", "-p 1-2:3", "-p 1-9999", "-p 80/sctp", "-p 80 -p 80", "--network host",
	} {
		_, err := parseBoxFlags(line)
		_, usage := errors.AsType[usageError](err)
		assert.True(t, usage || errors.Is(err, project.ErrInvalid), "%s: %v", line, err)
	}
}
