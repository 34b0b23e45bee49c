package export

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/docker/go-units"

	"boxbuild/internal/box/contract"
	"boxbuild/internal/box/plan"
	"boxbuild/internal/fault"
	"boxbuild/internal/files"
	"boxbuild/internal/gitindex"
	"boxbuild/internal/text"
)

const (
	// EditorFolder is where editors look in a workspace.
	EditorFolder = ".devcontainer"
	settingsName = "devcontainer.json"
	composeName  = "boxbuild.compose.yaml"
	// mark is in the first line of each file, and tells it from one of the user's.
	mark = "Written by 'boxbuild export devcontainer', format 1."
)

var outputSetting = fault.Field("EditorOptions.Output")

// A Devcontainer is the files with which an editor starts the box of a workspace.
type Devcontainer struct {
	Workspace, Output string
	Network           Network
}

// Network has what the networks of Compose's own depend on.
type Network struct {
	// Options are the bridge driver's.
	Options map[string]string
	// HostOnBridge is for an engine that cannot leave the host without an address there.
	HostOnBridge bool
}

// NewDevcontainer takes "" for the usual output. It refuses a folder that it must not write to.
func NewDevcontainer(workspace, output string) (d Devcontainer, err error) {
	d.Workspace = workspace
	if d.Output, err = filepath.Abs(cmp.Or(output, filepath.Join(workspace, EditorFolder))); err != nil {
		return d, err
	}
	// A box may have left a link.
	if info, err := os.Lstat(d.Output); err == nil && !info.IsDir() {
		return d, fault.Invalid("%s is a symlink or a file; remove it, or name a folder with %s", d.Output, outputSetting)
	}
	return d, d.checkOurs(composeName)
}

// Name is the one that the editor shows.
func (d Devcontainer) Name() string { return PodName(filepath.Base(d.Workspace)) }

// Project is the name of the Compose project. Two checkouts of one name must not share their volumes.
func (d Devcontainer) Project() string { return d.Name() + "-" + text.ShortHash(d.Workspace) }

// ComposeFile is the path that [Devcontainer.WriteCompose] writes.
func (d Devcontainer) ComposeFile() string { return filepath.Join(d.Output, composeName) }

// CheckSettings refuses to replace a devcontainer.json of the user's.
func (d Devcontainer) CheckSettings() error { return d.checkOurs(settingsName) }

func (d Devcontainer) checkOurs(name string) error {
	file := filepath.Join(d.Output, name)
	info, err := os.Lstat(file)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	var old []byte
	if err == nil && info.Mode().IsRegular() {
		old, _ = files.Read(file, 16*units.MiB)
	}
	if first, _, _ := bytes.Cut(old, []byte("\n")); !bytes.Contains(first, []byte(mark)) {
		return fault.Invalid("%s is not boxbuild's, and was left as it is; to have both, pass %s", file, outputSetting.Is(filepath.Join(d.Output, "boxbuild")))
	}
	if new(gitindex.Cache).Tracks(files.RealFolder(file)) {
		return fault.Invalid("git tracks %s, which would get this machine's paths and settings; run 'git rm --cached' on it, or pass %s", file, outputSetting)
	}
	return nil
}

// WriteCompose gives each container the labels. share returns a path of the host that has some content.
func (d Devcontainer) WriteCompose(box Box, labels map[string]string, share func([]byte) (string, error)) (err error) {
	c := composer{Box: box, network: d.Network, labels: labels, sources: map[string]string{}, volumes: object{}}
	for name, content := range box.Payload.Files {
		if c.sources[name], err = share(content); err != nil {
			return err
		}
	}
	yaml, err := encode(c.project(d.Project()))
	if err != nil {
		return err
	}
	// The files have this machine's paths and settings. A .gitignore that is there is the user's.
	if _, err := os.Lstat(filepath.Join(d.Output, ".gitignore")); files.Absent(err) {
		if err := d.write(".gitignore", "# %s\n/.gitignore\n/%s\n/%s\n", mark, settingsName, composeName); err != nil {
			return err
		}
	}
	return d.write(composeName, "# %s\n# It is written anew before each start.\n%s", mark, yaml)
}

// hostDoors are the variables that lead a program in the box to the editor's agents and credentials on the host.
var hostDoors = []string{"SSH_AUTH_SOCK", "GPG_AGENT_INFO", "GIT_ASKPASS", "VSCODE_GIT_IPC_HANDLE", "REMOTE_CONTAINERS_IPC", "REMOTE_CONTAINERS_SOCKETS"}

// WriteSettings writes devcontainer.json. It has nothing of the plan, since an editor reads it before it runs start.
func (d Devcontainer) WriteSettings(start []string, r *Report) error {
	for _, word := range start {
		if strings.Contains(word, "${") {
			return fault.Invalid("an editor would expand the \"${\" in %s; move that to another path", word)
		}
	}
	closed := object{}
	for _, name := range hostDoors {
		closed[name] = ""
	}
	encoded, err := json.MarshalIndent(object{
		"name": d.Name(), "dockerComposeFile": composeName, "service": plan.BoxPart, "workspaceFolder": contract.Workspace,
		// Either would replace what the image does, or the image itself.
		"overrideCommand": false, "updateRemoteUserUID": false,
		"initializeCommand": start, "postStartCommand": []string{"/bin/sh", contract.EditorStart}, "waitFor": "postStartCommand",
		// The box's login shell has what its entrypoint sets.
		"userEnvProbe": "loginInteractiveShell", "remoteEnv": closed,
		"customizations": object{"vscode": object{"settings": object{
			"git.terminalAuthentication": false, "git.useIntegratedAskPass": false, "github.gitAuthentication": false, "remote.autoForwardPorts": false,
		}}},
	}, "", "  ")
	if err != nil {
		return err
	}
	r.stepf("open %s in the editor, and choose \"Reopen in Container\"", d.Workspace)
	r.stepf("or: devcontainer up --workspace-folder %s --config %s", text.ShellQuote(d.Workspace), text.ShellQuote(filepath.Join(d.Output, settingsName)))
	return d.write(settingsName, "// %s\n%s\n", mark, encoded)
}

func (d Devcontainer) write(name, format string, args ...any) error {
	if err := files.Write(filepath.Join(d.Output, name), fmt.Appendf(nil, format, args...), 0o644); err != nil {
		return fmt.Errorf("cannot write the export: %w", err)
	}
	return nil
}
