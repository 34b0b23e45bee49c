package pins

import (
	"path"
	"strings"

	"github.com/git-pkgs/purl"

	"boxbuild/internal/box/contract"
)

// KindHarness is the tree that configures the agent.
const KindHarness Kind = "harness"

// HarnessRef is a commit of the harness's repository.
type HarnessRef string

// HarnessKind says where a harness came from.
type HarnessKind string

// The kinds of harness.
const (
	HarnessPinned  HarnessKind = "pinned"
	HarnessStarter HarnessKind = "starter"
	HarnessCustom  HarnessKind = "custom"
	HarnessNone    HarnessKind = "none"
)

// Harness identifies the tree that configures the agent: by Commit when it
// comes from git, else by SHA256.
type Harness struct {
	Kind HarnessKind
	// Repository is where Commit can be fetched. It never enters the image.
	Repository string
	// Commit is a full git commit id.
	Commit string
	// SHA256 is the hash of the tree's canonical archive.
	SHA256 string
}

func (b Box) harnessArtifacts() []Artifact {
	pin := b.Harness
	if pin.Kind == HarnessNone || pin.Commit+pin.SHA256 == "" || b.Agent.row().Config == "" {
		return nil
	}
	a := Artifact{
		Kind: KindHarness, ID: "harness", Name: "HARNESS_REF", Version: pin.SHA256, SHA256: pin.SHA256, Dest: contract.Harness,
		Title: "harness " + string(pin.Kind), PURL: purl.New("generic", "", string(pin.Kind)+"-harness", pin.SHA256, nil).String(),
	}
	if pin.Commit != "" {
		a.Version, a.Commit, a.File, a.Title = pin.Commit, pin.Commit, pin.Repository, "harness "+pin.Commit
		repository := strings.TrimSuffix(strings.TrimRight(pin.Repository, "/"), ".git")
		a.PURL = purl.New("generic", "", path.Base(repository), pin.Commit, nil).String()
		if project, ok := strings.CutPrefix(strings.ToLower(repository), "https://github.com/"); ok {
			a.PURL = purl.New("github", path.Dir(project), path.Base(project), pin.Commit, nil).String()
		}
	}
	return []Artifact{a}
}
