package export

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/docker/go-units"

	"boxbuild/internal/box/container"
	"boxbuild/internal/box/contract"
	"boxbuild/internal/fault"
	"boxbuild/internal/files"
	"boxbuild/internal/gitindex"
	"boxbuild/internal/project/trust"
)

// EditorOptions describes a box for an editor.
type EditorOptions struct {
	// The engine holds Spec.Image, and the services' images.
	Spec container.Spec
	// Workspace is mounted at /workspace, and found as by [container.FindWorkspace].
	Workspace string
	// Output is the folder for the files. The default is the workspace's .devcontainer.
	Output string
	// Secrets names further variables to take from the editor's environment.
	Secrets []string
}

const (
	editorFolder = ".devcontainer"
	settingsName = "devcontainer.json"
	composeName  = "boxbuild.compose.yaml"
	// mark is in the first line of each file, and tells it from one of the user's.
	mark = "Written by 'boxbuild export devcontainer', format 1."
)

// editorHomes are where editors install their servers. The home folder is read-only.
var editorHomes = []string{"~/.vscode-server", "~/.vscode-server-insiders", "~/.vscodium-server", "~/.cursor-server", "~/.devcontainer"}

// ofTerminal are the host's settings that an editor's terminal has its own of.
var ofTerminal = []string{"TERM", "COLORTERM"}

// Devcontainer writes a box as a development container for this machine.
func Devcontainer(ctx context.Context, e *container.Engine, opts EditorOptions) (r Report, err error) {
	workspace, err := container.FindWorkspace(opts.Workspace)
	if err != nil {
		return r, err
	}
	output, err := filepath.Abs(cmp.Or(opts.Output, filepath.Join(workspace, editorFolder)))
	if err != nil {
		return r, err
	}
	if err := checkOutput(output); err != nil {
		return r, err
	}
	if err := opts.Spec.Validate(); err != nil {
		return r, err
	}
	if opts.Spec, err = container.Restrict(e.StateDir, opts.Spec, []string{workspace}, false); err != nil {
		return r, err
	}
	row, err := e.Agent(ctx, opts.Spec.Image)
	if err != nil {
		return r, err
	}
	spec, _, err := withoutGateway(opts.Spec, row, opts.Secrets, &r)
	if err != nil {
		return r, err
	}
	forEditor(&spec, workspace, output, &r)
	// It has to exist, to be made read-only.
	if err := os.MkdirAll(output, 0o777); err != nil {
		return r, fmt.Errorf("cannot write the export: %w", err)
	}
	// It stays if it has anything in it.
	defer func() { _ = os.Remove(output) }()
	l, err := e.Layout(ctx, spec, workspace)
	if err != nil {
		return r, err
	}
	r.Gaps = append(r.Gaps, l.Box.Warnings...)

	name := PodName(filepath.Base(workspace))
	settings := object{
		"name": name, "dockerComposeFile": composeName, "service": boxService, "workspaceFolder": contract.Workspace,
		// Either would replace what the image does, or the image itself.
		"overrideCommand": false, "updateRemoteUserUID": false,
	}
	l.Box.Config.Cmd = container.Idle()
	l.Box.Config.Env = append(l.Box.Config.Env, "WORKSPACE_ID="+name)
	if l.Await != nil {
		// The services join the box's network, so it starts first, and the editor waits.
		l.Box.Host.Mounts = append(l.Box.Host.Mounts, l.Await.Host.Mounts[len(l.Await.Host.Mounts)-1])
		settings["postStartCommand"], settings["waitFor"] = l.Await.Config.Entrypoint, "postStartCommand"
	}
	// Two checkouts of one name must not share their volumes.
	project, err := composeFile(name+"-"+container.ShortHash(workspace), l, &r)
	if err != nil {
		return r, err
	}
	if names := secrets(l.Box.Config.Env); len(names) > 0 {
		r.gapf("there is no gateway, so the box can read the real %s, which it takes from the editor's environment", strings.Join(names, ", "))
	}
	r.stepf("open %s in the editor, and choose \"Reopen in Container\"", workspace)
	r.stepf("or: devcontainer up --workspace-folder %q --config %q", workspace, filepath.Join(output, settingsName))
	// Nothing tells when the editor's box runs, so from now on it may at any time.
	var writable []string
	for _, m := range container.Writable(l.Box.Mounts) {
		writable = append(writable, m.Source)
	}
	if err := trust.BoxStarts("editor-"+container.ShortHash(strings.Join(writable, "\x00")), "", writable); err != nil {
		return r, err
	}
	return r, write(output, settings, project)
}

// forEditor closes what needs the gateway, and guards what can be guarded with a mount.
func forEditor(spec *container.Spec, workspace, output string, r *Report) {
	if n := &spec.Network; n.Mode == container.NetworkAllowlist {
		n.Mode, n.Allow, spec.Ports = container.NetworkNone, nil, nil
		r.gapf("an allowlist needs the gateway, so this box has no network and publishes no port; export with Network.Mode=open to give it all")
	}
	for _, name := range ofTerminal {
		delete(spec.Env, name)
	}
	spec.Private = slices.Concat(spec.Private, editorHomes)
	// These say what the host runs, and with what rights, the next time that the editor opens.
	spec.ReadOnly = slices.Concat(spec.ReadOnly, []string{output, filepath.Join(workspace, editorFolder)})
	if spec.WritableGit {
		r.gapf("there is no git guard: the box can change the hooks and configuration that the host's git runs")
	} else {
		spec.ReadOnly = append(spec.ReadOnly, filepath.Join(workspace, ".git", "config"), filepath.Join(workspace, ".git", "hooks"))
		r.gapf("there is no git guard: only .git/config and .git/hooks are read-only, the box has other ways to make the host's git run a program, and no change is reported")
	}
	if len(spec.Hide)+len(spec.HideUnder)+len(spec.Hidden) > 0 {
		r.gapf("only the files that exist now are hidden, and git in the box takes a tracked one for emptied; export again when there are more")
	}
	r.gapf("an editor may hand the box your git credentials and ssh agent, and lets its extensions in the box act on the host")
	r.gapf("the files name this machine's image, user and paths, so each teammate exports their own; export again when the project changes")
}

// checkOutput refuses to replace a file of the user's, or to write through a link that a box may have left.
func checkOutput(dir string) error {
	if info, err := os.Lstat(dir); err == nil && !info.IsDir() {
		return fault.Invalid("%s is a symlink or a file; remove it, or name a folder with EditorOptions.Output", dir)
	}
	for _, name := range []string{settingsName, composeName} {
		file := filepath.Join(dir, name)
		info, err := os.Lstat(file)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		var old []byte
		if err == nil && info.Mode().IsRegular() {
			old, _ = files.Read(file, 16*units.MiB)
		}
		if first, _, _ := bytes.Cut(old, []byte("\n")); !bytes.Contains(first, []byte(mark)) {
			return fault.Invalid("%s is not boxbuild's, and was left as it is; to have both, pass EditorOptions.Output=%s", file, filepath.Join(dir, "boxbuild"))
		}
		if new(gitindex.Cache).Tracks(files.RealFolder(file)) {
			return fault.Invalid("git tracks %s, which would get this machine's paths and settings; run 'git rm --cached' on it, or pass EditorOptions.Output", file)
		}
	}
	return nil
}

func write(dir string, settings, project object) error {
	yaml, err := encode(project)
	if err != nil {
		return err
	}
	text, err := json.MarshalIndent(settings, "", "  ")
	if err != nil {
		return err
	}
	// The files have this machine's paths and settings. A .gitignore that is there is the user's.
	if _, err := os.Lstat(filepath.Join(dir, ".gitignore")); files.Absent(err) {
		if err := files.Write(filepath.Join(dir, ".gitignore"), fmt.Appendf(nil, "# %s\n/.gitignore\n/%s\n/%s\n", mark, settingsName, composeName), 0o644); err != nil {
			return fmt.Errorf("cannot write the export: %w", err)
		}
	}
	// The file that the editor looks for comes last.
	if err = files.Write(filepath.Join(dir, composeName), fmt.Appendf(nil, "# %s\n%s", mark, yaml), 0o644); err == nil {
		err = files.Write(filepath.Join(dir, settingsName), fmt.Appendf(nil, "// %s\n%s\n", mark, text), 0o644)
	}
	if err != nil {
		return fmt.Errorf("cannot write the export: %w", err)
	}
	return nil
}
