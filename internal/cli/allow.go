package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"boxbuild/internal/fault"
	"boxbuild/internal/text"
	"boxbuild/project"
	"boxbuild/runtime"
)

// allowJSONVersion is in the object that allow prints.
const allowJSONVersion = 1

type allowOptions struct {
	projectFlag
	sandbox    string
	save, json bool
}

func newAllowCommand(a *app) *cobra.Command {
	var o allowOptions
	cmd := &cobra.Command{
		Use:   "allow [ENTRY...]",
		Short: "Admit a host in this project's running boxes, or list what was refused",
		Long: `Admit each ENTRY in this project's running boxes: its runs, its editor's box, and
the sandboxes that have its folder or were made from it. An entry lasts until the
box ends, or the sandbox is destroyed. It is written as for 'boxbuild run --allow'.

With no ENTRY, list what those boxes were refused, or else the last one that ran.
On a terminal you can then pick what to allow.`,
		Example: `  boxbuild allow example.com db.example.com:5432
  boxbuild allow --save 'GET,POST api.github.com/repos/acme/**'
  boxbuild allow --sandbox shop example.com
  boxbuild allow`,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			entries, err := entriesOf(args)
			if err != nil {
				return err
			} else if len(entries) == 0 {
				return o.list(cmd.Context(), a)
			}
			return o.allow(cmd.Context(), a, entries)
		},
	}
	flags := cmd.Flags()
	flags.BoolVar(&o.save, "save", false, "also add the entries to "+project.FileName+", for later boxes")
	flags.StringVar(&o.sandbox, "sandbox", "", "choose only the sandbox `ID`, from any folder")
	_ = cmd.RegisterFlagCompletionFunc("sandbox", func(cmd *cobra.Command, _ []string, begun string) ([]string, cobra.ShellCompDirective) {
		return (&sandboxCLI{app: a}).completeID(cmd, nil, begun)
	})
	flags.StringVar(&o.dir, "workspace", "", "the project's `DIR` (default: the current folder)")
	_ = cmd.MarkFlagDirname("workspace")
	o.addFile(cmd)
	flags.BoolVar(&o.json, "json", false, "print JSON")
	return cmd
}

var methodsWord = text.Regexp(`^(((?i:GET|HEAD|POST|PUT|PATCH|DELETE|OPTIONS)|[A-Z]+)(,|$))+$`)

// entriesOf joins the methods of an entry that was not quoted to its host. As hosts, they would be valid and useless.
func entriesOf(args []string) (entries []string, err error) {
	var methods []string
	for _, arg := range args {
		if methodsWord().MatchString(arg) {
			methods = append(methods, strings.ToUpper(strings.TrimSuffix(arg, ",")))
			continue
		}
		if len(methods) > 0 {
			arg, methods = strings.Join(methods, ",")+" "+arg, nil
		}
		if !slices.Contains(entries, arg) {
			entries = append(entries, arg)
		}
	}
	if len(methods) > 0 {
		return nil, usagef("methods come before their host, as in boxbuild allow '%s example.com'", strings.Join(methods, ","))
	}
	return entries, nil
}

// command is how the user would repeat this one.
func (o *allowOptions) command() string {
	switch {
	case o.sandbox != "":
		return "boxbuild allow --sandbox " + text.ShellQuote(o.sandbox)
	case o.dir != "":
		return "boxbuild allow --workspace " + text.ShellQuote(o.dir)
	}
	return "boxbuild allow"
}

func (o *allowOptions) chosen() runtime.AllowOptions {
	return runtime.AllowOptions{Workspace: o.dir, Sandbox: o.sandbox}
}

func (o *allowOptions) allow(ctx context.Context, a *app, entries []string) error {
	if err := runtime.CheckAllow(entries...); err != nil {
		// Here an entry is an argument, and has no flag.
		return usagef("%s", fault.Namer(func(s fault.Setting) string {
			if s.Field == "Network.Allow" {
				return strings.TrimSpace("boxbuild allow " + s.Value)
			}
			return asFlag(s)
		}).Error(err))
	}
	var saved project.Edit
	if o.save {
		if err := o.checkSandboxIsHere(ctx, a); err != nil {
			return err
		}
		opts, err := o.projectOptions(a)
		if err != nil {
			return err
		} else if saved, err = project.Allow(ctx, opts, entries...); err != nil {
			return err
		} else if len(saved.Written) == 0 {
			a.notef("%s has that already", saved.Path)
		} else {
			a.notef("wrote %s", saved.Path)
		}
	}
	boxes, err := o.allowRunning(ctx, a, entries)
	if o.save && o.sandbox == "" && errors.Is(err, runtime.ErrUnavailable) {
		a.notef("no running box got it: %v", err)
	} else if err != nil {
		return err
	}
	var reached bool
	var skipped []string
	for _, box := range boxes {
		if box.Network != runtime.NetworkAllowlist {
			skipped = append(skipped, whyNoAllowlist(box))
			continue
		} else if box.Error != "" {
			skipped = append(skipped, boxName(box)+": "+box.Error)
			continue
		}
		reached = true
		if !o.json {
			if err := a.printLine(boxName(box), outcomeOf(box, entries)); err != nil {
				return err
			}
		}
	}
	switch {
	case reached || o.save:
	case len(boxes) > 0:
		return fault.Invalid("%s", strings.Join(skipped, "\n"))
	default:
		return fault.Of(runtime.ErrNotRunning, "no box of this project is running; to keep it for the next ones, run: %s --save %s\n"+
			"For one run, pass it as --allow. To reach a sandbox from here, name it with --sandbox ID.", o.command(), text.ShellJoin(entries))
	}
	for _, why := range skipped {
		a.note(why)
	}
	if !o.json {
		return nil
	}
	return a.printJSON(map[string]any{"version": allowJSONVersion, "entries": entries, "boxes": append([]runtime.AllowBox{}, boxes...), "saved": o.save})
}

// checkSandboxIsHere keeps --save from widening another project than the named sandbox's.
func (o *allowOptions) checkSandboxIsHere(ctx context.Context, a *app) error {
	if o.sandbox == "" {
		return nil
	}
	engine, err := a.runtime(ctx)
	if err != nil {
		return err
	}
	_, boxes, err := engine.Refusals(ctx, runtime.AllowOptions{Workspace: o.dir})
	if err == nil && !slices.ContainsFunc(boxes, func(box runtime.AllowBox) bool { return box.Sandbox && box.ID == o.sandbox }) {
		return usagef("--save writes to the project in this folder, where no sandbox %q is running; run it in that sandbox's project, or leave out --sandbox", o.sandbox)
	}
	return err
}

func (o *allowOptions) allowRunning(ctx context.Context, a *app, entries []string) ([]runtime.AllowBox, error) {
	engine, err := a.runtime(ctx)
	if err != nil {
		return nil, err
	}
	return engine.Allow(ctx, o.chosen(), entries...)
}

func boxName(box runtime.AllowBox) string {
	switch {
	case box.Sandbox:
		return "sandbox " + box.ID
	case box.Editor:
		return "the editor's box"
	case box.Clone != "":
		return fmt.Sprintf("run %s (clone %s)", box.ID, box.Clone)
	}
	return "run " + box.ID
}

func outcomeOf(box runtime.AllowBox, entries []string) string {
	switch {
	case box.Applied:
		return "allowed " + text.ShellJoin(entries)
	case !box.Running:
		return "allowed " + text.ShellJoin(entries) + " from its next start"
	case box.Sandbox:
		return "allowed " + text.ShellJoin(entries) + " once its gateway is back; 'boxbuild sandbox start " + box.ID + "' brings it back"
	case box.Editor:
		return "allowed " + text.ShellJoin(entries) + " once its gateway is back; opening the folder in the editor brings it back"
	}
	return "allowed " + text.ShellJoin(entries) + " once its gateway answers; is its 'boxbuild run' suspended?"
}

func whyNoAllowlist(box runtime.AllowBox) string {
	again := "run it again"
	if box.Sandbox {
		again = "destroy it and create it again"
	} else if box.Editor {
		again = "stop it and export it again"
	}
	if box.Network == runtime.NetworkNone {
		return fmt.Sprintf("%s has no network, and cannot get one; %s with --network allowlist", boxName(box), again)
	}
	return fmt.Sprintf("%s has an open network, which needs no entry; to limit it, %s with --network allowlist", boxName(box), again)
}
