package runtime

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"boxbuild/internal/box/container"
	"boxbuild/internal/box/contract"
	"boxbuild/internal/box/mounts"
	"boxbuild/internal/box/plan"
	"boxbuild/internal/box/workspace"
	"boxbuild/internal/export"
	"boxbuild/internal/project/trust"
	"boxbuild/internal/text"
)

// EditorOptions describes a box for an editor.
type EditorOptions struct {
	// The engine holds Spec.Image, and the services' images.
	Spec Spec
	// Workspace is mounted at /workspace, and found as by [FindWorkspace].
	Workspace string
	// Output is the folder for the files. The default is the workspace's .devcontainer.
	Output string
	// Secrets names further variables to take from the editor's environment, as all of Spec.Env is.
	Secrets []string
	// FindGateway returns the gateway's image in the engine, as build.Client.EnsureGateway does.
	FindGateway func(context.Context) (string, error)
}

// editorHomes are where editors install their servers. The home folder is read-only.
var editorHomes = []string{"~/.vscode-server", "~/.vscode-server-insiders", "~/.vscodium-server", "~/.cursor-server", "~/.devcontainer"}

// ExportDevcontainer writes devcontainer.json and a Compose file, with which an editor
// starts the box on this engine. It replaces only files that it wrote.
func (e *Engine) ExportDevcontainer(ctx context.Context, opts EditorOptions) (ExportReport, error) {
	r := &export.Report{Namer: e.boxes.Namer}
	err := e.exportDevcontainer(ctx, opts, r)
	return ExportReport{Gaps: r.Gaps, Steps: r.Steps}, err
}

func (e *Engine) exportDevcontainer(ctx context.Context, opts EditorOptions, r *export.Report) error {
	dir, err := workspace.Find(opts.Workspace)
	if err != nil {
		return err
	}
	output, err := filepath.Abs(cmp.Or(opts.Output, filepath.Join(dir, export.EditorFolder)))
	if err != nil {
		return err
	}
	if err := export.CheckOutput(output); err != nil {
		return err
	}
	req := request{Kind: plan.Editor, Folders: mounts.Folders{{Source: dir, Target: contract.Workspace}}, WorkspaceID: export.PodName(filepath.Base(dir))}
	spec, err := e.restrict(opts.Spec, req)
	if err != nil {
		return err
	}
	spec = withStandIns(forExport(spec, r), opts.Secrets)
	forEditor(&spec, dir, output, r)
	// It has to exist, to be made read-only.
	if err := os.MkdirAll(output, 0o777); err != nil {
		return fmt.Errorf("cannot write the export: %w", err)
	}
	// It stays if it has anything in it.
	defer func() { _ = os.Remove(output) }()
	draft, err := e.draft(ctx, spec, req, nil)
	if err != nil {
		return err
	}
	box, err := planExport(ctx, draft.Plan, container.Setup{}, opts.FindGateway, r)
	if err != nil {
		return err
	}
	p := box.Plan
	// Nothing tells when the editor's box runs, so from now on it may at any time.
	writable := p.Workspace.Folders.Writable().Sources()
	if err := trust.BoxStarts("editor-"+text.ShortHash(strings.Join(writable, "\x00")), "", writable); err != nil {
		return err
	}
	return export.Devcontainer(box, output, e.boxes.Share, r)
}

// forEditor guards what can be guarded with a mount.
func forEditor(spec *Spec, dir, output string, r *export.Report) {
	spec.Private = slices.Concat(spec.Private, editorHomes)
	// These say what the host runs, and with what rights, the next time that the editor opens.
	spec.ReadOnly = slices.Concat(spec.ReadOnly, []string{output, filepath.Join(dir, export.EditorFolder)})
	if spec.WritableGit {
		r.Gapf("there is no git guard: the box can change the hooks and configuration that the host's git runs")
	} else {
		spec.ReadOnly = append(spec.ReadOnly, filepath.Join(dir, ".git", "config"), filepath.Join(dir, ".git", "hooks"))
		r.Gapf("there is no git guard: only .git/config and .git/hooks are read-only, the box has other ways to make the host's git run a program, and no change is reported")
	}
	if len(spec.Hide)+len(spec.HideUnder)+len(spec.Hidden) > 0 {
		r.Gapf("only the files that exist now are hidden, and git in the box takes a tracked one for emptied; export again when there are more")
	}
	r.Gapf("an editor may hand the box your git credentials and ssh agent, and lets its extensions in the box act on the host")
	r.Gapf("the files name this machine's image, user and paths, so each teammate exports their own; export again when the project changes")
}
