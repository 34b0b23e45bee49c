package project

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/build"
	"boxbuild/internal/files"
	"boxbuild/pins"
	"boxbuild/runtime"
)

// newFolder has a file with this text, and a state and a cache of its own.
func newFolder(t *testing.T, text string) Options {
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	opts := Options{Workspace: files.RealPath(t.TempDir())}
	write(t, opts, text)
	return opts
}

func write(t *testing.T, opts Options, text string) {
	require.NoError(t, os.WriteFile(filepath.Join(opts.Workspace, FileName), []byte(text), 0o644))
}

func trusted(t *testing.T, text string) (*Project, string) {
	opts := newFolder(t, text)
	opts.Trust = true
	p, err := Open(t.Context(), opts)
	require.NoError(t, err)
	return p, opts.Workspace
}

func TestAChoiceGetsTheFilesMinimumAge(t *testing.T) {
	p, _ := trusted(t, "min-age = '2w'")
	choice, err := p.Choice(build.Choice{Agent: "gemini"})
	require.NoError(t, err)
	assert.Equal(t, 14*24*time.Hour, choice.MinAge)
}

func TestAFileIsRefusedUnlessItIsAsApproved(t *testing.T) {
	t.Setenv("BOXBUILD_TRUST", "1") // That is the command's variable.
	ctx, opts := t.Context(), newFolder(t, "run.network = 'none'")
	open := func() error {
		_, err := Open(ctx, opts)
		return err
	}
	approve := func() bool {
		changed, err := Approve(ctx, opts)
		require.NoError(t, err)
		return changed
	}
	require.ErrorIs(t, open(), ErrNotApproved)
	_, err := Add(ctx, nil, opts, "apt:tree")
	require.ErrorIs(t, err, ErrNotApproved)

	assert.True(t, approve())
	assert.False(t, approve())
	require.NoError(t, open())

	write(t, opts, "run.network = 'open'")
	require.ErrorIs(t, open(), ErrNotApproved)
	require.NoError(t, os.Remove(filepath.Join(opts.Workspace, FileName)))
	require.ErrorIs(t, open(), ErrNotApproved)

	assert.True(t, approve())
	stock, err := Open(ctx, opts)
	require.NoError(t, err)
	assert.Empty(t, stock.Path())
	_, err = Update(ctx, nil, opts, UpdateOptions{})
	assert.ErrorIs(t, err, ErrNoFile)
}

func TestOnlyAYesIsRecorded(t *testing.T) {
	ctx, plain := t.Context(), newFolder(t, "run.network = 'none'")
	answering := func(yes bool, err error) Options {
		opts := plain
		opts.Ask = func(_ context.Context, review Review) (bool, error) {
			assert.Contains(t, review.Problem, "is not approved")
			assert.Contains(t, review.Changes, "! now: network none")
			return yes, err
		}
		return opts
	}
	pipeline, failed := plain, errors.New("failed")
	pipeline.Trust = true
	for _, step := range []struct {
		opts Options
		want error
	}{
		{pipeline, nil}, {answering(false, nil), ErrNotApproved}, {answering(true, failed), failed}, {plain, ErrNotApproved},
		{answering(true, nil), nil}, {plain, nil},
	} {
		_, err := Open(ctx, step.opts)
		require.ErrorIs(t, err, step.want)
	}
}

func TestASpecHasTheFilesRulesUnderTheOverrides(t *testing.T) {
	p, dir := trusted(t, "[run]\nnetwork = 'none'\nmemory = '1g'\ncpus = 2\nhide = ['secrets/']\nexpendable = ['out/']\nprivate = ['a']")
	t.Setenv("BOXBUILD_MEMORY", "2g")
	spec, err := p.Spec(t.Context(), SpecOptions{})
	require.NoError(t, err)
	assert.Equal(t, runtime.NetworkNone, spec.Network.Mode)
	assert.Equal(t, runtime.Limits{Memory: 1 << 30, CPUs: 2}, spec.Limits)
	assert.Equal(t, map[string][]string{dir: {"secrets/"}}, spec.HideUnder)
	assert.Equal(t, []string{"out/"}, spec.Expendable)

	mine := runtime.Spec{Private: []string{"b"}, HideUnder: map[string][]string{dir: {"more"}}}
	spec, err = p.Spec(t.Context(), SpecOptions{NoFolders: true, Overrides: Overrides{Spec: mine, Ignore: []string{"Limits.CPUs"}, Variables: true}})
	require.NoError(t, err)
	assert.Equal(t, runtime.Limits{Memory: 2 << 30}, spec.Limits)
	assert.Equal(t, []string{"b", "a"}, spec.Private)
	assert.Equal(t, []string{"secrets/", "more"}, spec.HideUnder[dir])
	assert.Equal(t, []string{"more"}, mine.HideUnder[dir])
	assert.Empty(t, spec.Expendable)
}

func TestAnErrorTellsTheCallersMistakeFromTheFiles(t *testing.T) {
	p, _ := trusted(t, "[run]\ncpus = -1")
	_, err := p.Settings(Overrides{})
	assert.ErrorContains(t, err, "boxbuild.toml:2: cpus: ")
	assert.NotErrorIs(t, err, ErrInvalid)
	for _, bad := range []Overrides{{Spec: runtime.Spec{User: "ada"}}, {Ignore: []string{"cpus"}}} {
		_, err = p.Settings(bad)
		assert.ErrorIs(t, err, ErrInvalid)
	}
	_, err = p.Lock(t.Context())
	assert.ErrorIs(t, err, ErrDrift)
}

func TestInitAndUpdateWorkOnAnotherFolder(t *testing.T) {
	ctx, opts := t.Context(), newFolder(t, "")
	require.NoError(t, os.Remove(filepath.Join(opts.Workspace, FileName)))
	client := build.New(build.Options{Offline: true})
	_, err := Init(ctx, client, InitOptions{Dir: opts.Workspace})
	require.NoError(t, err)
	edit, err := Update(ctx, client, opts, UpdateOptions{})
	require.NoError(t, err)
	assert.Equal(t, filepath.Join(opts.Workspace, FileName), edit.Path)
	assert.Empty(t, edit.Written)

	p, err := Open(ctx, opts)
	require.NoError(t, err)
	var spec runtime.Spec
	refused, tries := errors.New("refused"), 0
	err = p.BuildOnDemand(ctx, client, ImageOptions{Choice: build.Choice{Platform: pins.AMD64, Harness: "none"}}, &spec, func() error {
		tries++
		return refused
	})
	assert.Equal(t, refused, err)
	assert.Equal(t, 1, tries)
	assert.Contains(t, spec.Image, "boxbuild:debian-13-")
}

func TestAProjectStaysWhereItWasOpened(t *testing.T) {
	here := newFolder(t, "run.hide = ['plans']").Workspace
	t.Chdir(here)
	p, err := Open(t.Context(), Options{Trust: true})
	require.NoError(t, err)

	t.Chdir(newFolder(t, "run.network = 'none'").Workspace)
	dir, err := p.Workspace()
	require.NoError(t, err)
	assert.Equal(t, here, dir)
	spec, err := p.Spec(t.Context(), SpecOptions{})
	require.NoError(t, err)
	assert.Equal(t, map[string][]string{here: {"plans"}}, spec.HideUnder)

	spec, err = p.Spec(t.Context(), SpecOptions{Folders: []string{"."}})
	require.NoError(t, err)
	assert.Equal(t, runtime.NetworkNone, spec.Network.Mode, "the other project is not taken for this one")
}
