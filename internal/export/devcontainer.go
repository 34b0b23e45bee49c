package export

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/docker/go-units"

	"boxbuild/internal/box/contract"
	"boxbuild/internal/box/helper"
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

// Devcontainer writes a box as a development container, into the folder output.
// share returns a path of the host that has some content.
func Devcontainer(box Box, output string, share func([]byte) (string, error), r *Report) (err error) {
	c := composer{Box: box, sources: map[string]string{}, volumes: object{}}
	for name, content := range box.Payload.Files {
		if c.sources[name], err = share(content); err != nil {
			return err
		}
	}
	dir := box.Plan.Workspace.Folders[0].Source
	name := PodName(filepath.Base(dir))
	settings := object{
		"name": name, "dockerComposeFile": composeName, "service": boxService, "workspaceFolder": contract.Workspace,
		// Either would replace what the image does, or the image itself.
		"overrideCommand": false, "updateRemoteUserUID": false,
	}
	if prepare := preparation(box.Plan); prepare != nil {
		settings["postStartCommand"], settings["waitFor"] = prepare, "postStartCommand"
	}
	// Two checkouts of one name must not share their volumes.
	project := c.project(name + "-" + text.ShortHash(dir))
	if names := box.Plan.Export.Referenced; len(names) > 0 {
		r.Gapf("no variable's value is written, so the box takes %s from the editor's environment", strings.Join(names, ", "))
	}
	r.stepf("open %s in the editor, and choose \"Reopen in Container\"", dir)
	r.stepf("or: devcontainer up --workspace-folder %q --config %q", dir, filepath.Join(output, settingsName))
	return write(output, settings, project)
}

// preparation is what the editor waits for once the box runs. The services join the box's network, and so start after it.
func preparation(p *plan.Plan) []string {
	var setup []string
	if p.Setup != nil {
		setup = append([]string{contract.Entrypoint}, p.Setup.Once()...)
	}
	switch {
	case len(p.Services.All) == 0:
		return setup
	case setup == nil:
		return p.Waiter().Entrypoint
	}
	return helper.Shell(strings.Join(p.Waiter().Entrypoint, " ")+` && exec "$@"`, setup...)
}

// CheckOutput refuses to replace a file of the user's, or to write through a link that a box may have left.
func CheckOutput(dir string) error {
	output := fault.Field("EditorOptions.Output")
	if info, err := os.Lstat(dir); err == nil && !info.IsDir() {
		return fault.Invalid("%s is a symlink or a file; remove it, or name a folder with %s", dir, output)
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
			return fault.Invalid("%s is not boxbuild's, and was left as it is; to have both, pass %s", file, output.Is(filepath.Join(dir, "boxbuild")))
		}
		if new(gitindex.Cache).Tracks(files.RealFolder(file)) {
			return fault.Invalid("git tracks %s, which would get this machine's paths and settings; run 'git rm --cached' on it, or pass %s", file, output)
		}
	}
	return nil
}

func write(dir string, settings, project object) error {
	yaml, err := encode(project)
	if err != nil {
		return err
	}
	encoded, err := json.MarshalIndent(settings, "", "  ")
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
	err = files.Write(filepath.Join(dir, composeName), fmt.Appendf(nil, "# %s\n%s", mark, yaml), 0o644)
	if err == nil {
		err = files.Write(filepath.Join(dir, settingsName), fmt.Appendf(nil, "// %s\n%s\n", mark, encoded), 0o644)
	}
	if err != nil {
		return fmt.Errorf("cannot write the export: %w", err)
	}
	return nil
}
