package check

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/moby/moby/client"

	"boxbuild/internal/fault"
	"boxbuild/internal/provider"
	"boxbuild/pins"
)

// Count is the number of the last criterion.
const Count = 10

type criterion struct {
	number int
	title  string
	// check returns the evidence, or else a skip or the failure.
	check func(*trial, context.Context) (string, error)
	// cost ranks the slow ones, which start first so that all end together.
	cost int
}

var criteria = [Count]criterion{
	{1, "One command brings up {agent}", (*trial).comesUp, 0},
	{2, "The harness is live", (*trial).harnessIsLive, 0},
	{3, "The harness's own tests pass", (*trial).harnessTestsPass, 0},
	{4, "The workspace is shared, and nothing above it", (*trial).workspaceIsShared, 0},
	{5, "Identity and key arrive, and the image holds no key", (*trial).identityArrives, 0},
	{6, "Not root, and no writes outside the mounts", (*trial).isIsolated, 0},
	{7, "No container stays, and history does", (*trial).historySurvives, 0},
	{8, "python3, pip and venv work, and a venv survives", (*trial).venvSurvives, 0},
	{9, "The devtools are at their pins and work", (*trial).devtoolsWork, 0},
	{10, "setup.sh installs and removes the stacks", (*trial).setupWorks, 1},
}

// Titles lists the criteria for an agent, one on each line with its number.
func Titles(agent string) string {
	var list strings.Builder
	for _, c := range criteria {
		fmt.Fprintf(&list, "%4d  %s\n", c.number, c.titleFor(agent))
	}
	return list.String()
}

func (c criterion) titleFor(agent string) string {
	return strings.ReplaceAll(c.title, "{agent}", agent)
}

func slowFirst(a, b criterion) int { return cmp.Compare(b.cost, a.cost) }

// An expectation is what a harness is known to give the agent.
type expectation struct {
	agent  string
	skills []string
	// phrases are in its AGENTS.md.
	phrases []string
}

// expectations has no entry for a custom harness, which is checked against what it installed.
var expectations = map[pins.HarnessKind]expectation{
	pins.HarnessPinned:  {"implementer", []string{"tdd-workflow", "prd-authoring"}, []string{"Pin every dependency", "git init"}},
	pins.HarnessStarter: {"python-dev", []string{"python-project", "python-debugging"}, []string{"Working in the box"}},
}

// needHarness says why there is no harness to check, if there is none.
func (t *trial) needHarness() error {
	switch {
	case t.agent.Config == "":
		return skip("does not apply: no harness configures " + t.agent.Name)
	case t.harness == pins.HarnessNone:
		return fault.Errorf("the image was built with %s", fault.Field("Choice.Harness").Is(pins.HarnessNone))
	}
	return nil
}

func (t *trial) harnessIsLive(ctx context.Context) (string, error) {
	if err := t.needHarness(); err != nil {
		return "", err
	}
	if t.agent.Probes["harness"] == "" {
		return "", skip("boxbuild cannot ask " + t.agent.Name + " which agents and skills it has loaded")
	}
	p := expectations[t.harness]
	return t.probe(ctx, "harness", append([]string{p.agent, strings.Join(p.skills, " ")}, p.phrases...)...)
}

func (t *trial) harnessTestsPass(ctx context.Context) (string, error) {
	if err := t.needHarness(); err != nil {
		return "", err
	}
	return t.probe(ctx, "harness-tests", string(t.harness))
}

func (t *trial) workspaceIsShared(ctx context.Context) (string, error) {
	const file = "written-in-the-box"
	content, neighbour := rand.Text(), "beside-"+rand.Text()
	above := filepath.Dir(t.workspace)
	// The box must miss the neighbour because it is absent, not for want of permission.
	if err := errors.Join(os.Chmod(above, 0o755), os.WriteFile(filepath.Join(above, neighbour), nil, 0o644)); err != nil {
		return "", err
	}
	if _, err := t.probe(ctx, "workspace", file, content, neighbour); err != nil {
		return "", err
	}
	path := filepath.Join(t.workspace, file)
	if info, err := os.Lstat(path); err != nil || !info.Mode().IsRegular() || info.Size() != int64(len(content)) {
		return "", errors.New("a file written in /workspace did not appear on the host")
	}
	if got, err := os.ReadFile(path); err != nil || string(got) != content {
		return "", errors.Join(errors.New("a file written in /workspace reads differently on the host"), err)
	}
	return "", nil
}

func (t *trial) identityArrives(ctx context.Context) (string, error) {
	name := cmp.Or(t.Spec.Env["GIT_USER_NAME"], `Check "Q" d'É \ 検査`)
	email := cmp.Or(t.Spec.Env["GIT_USER_EMAIL"], "check@example.invalid")
	key := "not-a-key-" + rand.Text()
	t.setenv("GIT_USER_NAME", name)
	t.setenv("GIT_USER_EMAIL", email)
	usual, err := provider.Find(t.agent.Provider)
	if err != nil {
		return "", err
	}
	t.setenv(usual.KeyVariable, key)
	if _, err := t.probe(ctx, "identity", name+" <"+email+">", usual.KeyVariable, fmt.Sprintf("%x", sha256.Sum256([]byte(key)))); err != nil {
		return "", err
	}
	return t.imageHasNoKey(ctx)
}

func (t *trial) isIsolated(ctx context.Context) (string, error) {
	return t.probe(ctx, "isolation", fmt.Sprint(t.Spec.WritableHome))
}

func (t *trial) historySurvives(ctx context.Context) (kept string, err error) {
	args := append([]string{"check-" + rand.Text()}, t.agent.State...)
	for _, probe := range []string{"history-write", "history-read"} {
		if kept, err = t.probe(ctx, probe, args...); err != nil {
			return "", err
		}
		if err := t.noContainerStays(ctx); err != nil {
			return "", err
		}
	}
	if t.agent.Custom() && len(t.agent.State) == 0 {
		return "", skip("no container stays; " + t.agent.Name + " is declared with no state folder")
	}
	return kept, nil
}

// noContainerStays looks at mounts, and so does not rely on the runtime's labels.
func (t *trial) noContainerStays(ctx context.Context) error {
	list, err := t.Engine.ContainerList(ctx, client.ContainerListOptions{All: true})
	if err != nil {
		return err
	}
	// An engine in a VM reports the path with a prefix of its own.
	ending := strings.TrimPrefix(t.workspace, filepath.Clean(t.Scratch))
	for _, c := range list.Items {
		for _, m := range c.Mounts {
			if strings.HasSuffix(m.Source, ending) {
				return fmt.Errorf("the container %.12s stayed after its run", c.ID)
			}
		}
	}
	return nil
}

func (t *trial) venvSurvives(ctx context.Context) (string, error) {
	if _, err := t.probe(ctx, "venv-make"); err != nil {
		return "", err
	}
	return t.probe(ctx, "venv-use")
}

func (t *trial) devtoolsWork(ctx context.Context) (string, error) {
	return t.probe(ctx, "devtools", freeze(t.Box.Devtools, []pins.Wheel{t.Box.Pip})...)
}

func (t *trial) setupWorks(ctx context.Context) (string, error) {
	var stacks [][]pins.Wheel
	for _, stack := range t.Box.Stacks {
		if stack.Name == "ml" || stack.Name == "web" {
			stacks = append(stacks, stack.Wheels)
		}
	}
	return t.probe(ctx, "setup", freeze(stacks...)...)
}

// freeze returns NAME==VERSION for each wheel, once.
func freeze(groups ...[]pins.Wheel) []string {
	set := map[string]bool{}
	for _, w := range slices.Concat(groups...) {
		set[w.Name+"=="+w.Version] = true
	}
	return slices.Sorted(maps.Keys(set))
}
