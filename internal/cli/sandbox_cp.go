package cli

import (
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"boxbuild/internal/box/terminal"
	"boxbuild/internal/text"
	"boxbuild/runtime"
)

// tarStream is the path that stands for standard input or output.
const tarStream = "-"

func (c *sandboxCLI) cpCommand() *cobra.Command {
	var opts runtime.CopyOptions
	cmd := &cobra.Command{
		Use:   "cp SOURCE DEST",
		Short: "Copy files into or out of a running sandbox",
		Long: `Copy a file or a folder into or out of a running sandbox, as 'docker cp' does.
One side is ID:PATH, where PATH may be relative to /workspace. The other is a path
on the host, or - for a tar stream. If DEST is a folder the copy goes into it, and
a SOURCE that ends in /. stands for its contents. Modes and times are kept.

A copy has the sandbox's own view and rights, and leaves out hidden files. From a
folder that comes out, it also leaves out git's own folders and symlinks that lead
elsewhere. Files take their place only once all have arrived.`,
		Example: `  boxbuild sandbox cp task.md shop:
  boxbuild sandbox cp shop:api/dist ./dist
  boxbuild sandbox cp --overwrite shop:api/dist/. ./dist
  git archive HEAD | boxbuild sandbox cp - shop:/var/tmp`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 2 {
				return errors.New("cp takes a source and a destination, as in: boxbuild sandbox cp shop:report.txt ./report.txt")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			source, dest := parseLocation(args[0]), parseLocation(args[1])
			if err := c.checkCopy(source, dest); err != nil {
				return err
			}
			return c.with(cmd.Context(), func(boxes *runtime.Sandboxes) error {
				copied, err := c.copy(cmd.Context(), boxes, source, dest, opts)
				if err != nil {
					return err
				}
				return c.printCopied(source.id+dest.id, copied)
			})
		},
	}
	cmd.Flags().BoolVarP(&opts.FollowLink, "follow-link", "L", false, "if SOURCE is a symlink, copy what it leads to")
	cmd.Flags().BoolVar(&opts.Overwrite, "overwrite", false, "let a folder from the sandbox replace files of the host")
	return cmd
}

// A location is a path in the sandbox id, or with no id on the host.
type location struct{ id, path string }

// parseLocation takes a colon after a slash or a leading dot for part of a path on the host.
func parseLocation(arg string) location {
	id, path, found := strings.Cut(arg, ":")
	if !found || id == "" || id[0] == '.' || strings.Contains(id, "/") {
		return location{path: arg}
	}
	if path == "" {
		path = "."
	}
	return location{id, path}
}

func (c *sandboxCLI) checkCopy(source, dest location) error {
	stream := location{path: tarStream}
	switch {
	case source.id == "" && dest.id == "":
		return usagef("neither side is in a sandbox; write one as ID:PATH, such as shop:report.txt")
	case source.id != "" && dest.id != "":
		return usagef("both sides are in a sandbox; start a host's path that has a colon with ./, or pipe 'cp ID:PATH -' into 'cp - ID:PATH'")
	case source == stream && terminal.Is(c.stdin):
		return usagef("- reads a tar stream; pipe one in, or name a path on the host")
	case dest == stream && terminal.Is(c.stdout):
		return usagef("- writes a tar stream; redirect it, or name a path on the host")
	case dest == stream && c.json:
		return usagef("a tar stream and JSON cannot share the output; drop --json, or name a path on the host")
	}
	return nil
}

func (c *sandboxCLI) copy(ctx context.Context, boxes *runtime.Sandboxes, source, dest location, opts runtime.CopyOptions) (runtime.Copied, error) {
	switch {
	case source.id == "" && source.path == tarStream:
		return boxes.CopyTarTo(ctx, dest.id, c.stdin, dest.path)
	case source.id == "":
		return boxes.CopyTo(ctx, dest.id, source.path, dest.path, opts)
	case dest.path == tarStream:
		return boxes.CopyTarFrom(ctx, source.id, source.path, c.stdout, opts)
	}
	return boxes.CopyFrom(ctx, source.id, source.path, dest.path, opts)
}

var skipNotes = []struct {
	reason runtime.SkipReason
	note   string
}{
	{runtime.SkipHidden, "left out as secret or hidden: %s (to give the sandbox one, copy that file by itself, to a path outside the repositories)"},
	{runtime.SkipGit, "left out git's own files, which git would run on the host: %s ('git bundle create' makes a file of the commits)"},
	{runtime.SkipLink, "left out symlinks that lead out of the copy: %s (a tar stream keeps them)"},
	{runtime.SkipSpecial, "left out devices, pipes and sockets: %s"},
}

// printCopied is silent, as cp is, about a copy that left nothing out.
func (c *sandboxCLI) printCopied(id string, copied runtime.Copied) error {
	for _, row := range skipNotes {
		var paths []string
		for _, skipped := range copied.Skipped {
			if skipped.Reason == row.reason {
				paths = append(paths, skipped.Path)
			}
		}
		if len(paths) > 0 {
			c.notef(row.note, text.Some(paths))
		}
	}
	if !c.json {
		return nil
	}
	return c.printJSON(struct {
		Version     int    `json:"version"`
		WorkspaceID string `json:"workspaceId"`
		runtime.Copied
	}{sandboxJSONVersion, id, copied})
}
