package runtime

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"boxbuild/internal/box/contract"
	"boxbuild/internal/box/editor"
	"boxbuild/internal/box/mounts"
	"boxbuild/internal/box/plan"
	"boxbuild/internal/box/standalone"
	"boxbuild/internal/box/workspace"
	"boxbuild/internal/export"
	"boxbuild/internal/fault"
	"boxbuild/internal/files"
	"boxbuild/internal/program"
)

// EditorOptions describes a box for an editor.
type EditorOptions struct {
	// The engine holds Spec.Image, and the services' images.
	Spec Spec
	// Workspace is mounted at /workspace, and found as by [FindWorkspace].
	Workspace string
	// Output is the folder for the files. The default is the workspace's .devcontainer.
	Output string
	// Secrets names the variables that the box takes from the editor's environment. The others
	// of Spec.Env reach only what the editor starts in the box. No value is written.
	Secrets []string
	// FindGateway returns the gateway's image in the engine, as build.Client.EnsureGateway does.
	FindGateway func(context.Context) (string, error)
	// Accept names the restrictions that the box may do without.
	Accept []Loss
	// StartCommand is what the editor runs on this machine before each start or attach. It begins with a
	// program's absolute path, and that program must call [Engine.StartDevcontainer] with these options.
	StartCommand []string
}

func (o EditorOptions) newReport(namer fault.Namer) *export.Report {
	return newReport(namer, fault.Field("EditorOptions.Accept"), o.Accept)
}

// editorHomes are where editors install their servers. The home folder is read-only.
var editorHomes = []string{"~/.vscode-server", "~/.vscode-server-insiders", "~/.vscodium-server", "~/.cursor-server", "~/.devcontainer"}

// ExportDevcontainer writes devcontainer.json and a Compose file, with which an editor
// starts the box on this engine. It replaces only files that it wrote.
func (e *Engine) ExportDevcontainer(ctx context.Context, opts EditorOptions) (ExportReport, error) {
	r := opts.newReport(e.boxes.Namer)
	// The editor's environment may have what this one lacks.
	opts.Spec = withStandIns(opts.Spec, opts.Secrets)
	err := e.withEditorBox(ctx, opts, r, func(box editor.Box, dev export.Devcontainer) error {
		if err := checkStartCommand(opts.StartCommand, box.Draft.Files.Folders); err != nil {
			return err
		}
		if err := dev.CheckSettings(); err != nil {
			return err
		}
		if err := editor.Describe(e.boxes, box); err != nil {
			return err
		}
		return dev.WriteSettings(opts.StartCommand, r)
	})
	if len(opts.Secrets) > 0 {
		r.Gapf("no variable's value is written, so the box takes %s from the editor's environment", strings.Join(opts.Secrets, ", "))
	}
	r.Gapf("an editor lets its extensions in the box act on the host, and may hand the box your git credentials and ssh agent; turn those off in its own settings")
	return ExportReport{Gaps: r.Gaps, Steps: r.Steps}, err
}

// StartDevcontainer comes before an editor starts the box of [Engine.ExportDevcontainer], or attaches to it. It
// writes the Compose file anew, and removes the containers of a box that has ended. Then it runs this program
// again under the name boxbuild-editor-keeper; that process never reaches main. It guards the
// workspace as a sandbox's keeper does, gives the gateway its credentials, and ends with the box.
//
// If a box runs with other settings, the error matches [ErrConflict].
func (e *Engine) StartDevcontainer(ctx context.Context, opts EditorOptions) error {
	for _, name := range opts.Secrets {
		if _, set := opts.Spec.Env[name]; !set {
			e.boxes.Warn("the box lacks %s, which is not set in the editor's environment", name)
		}
	}
	return e.withEditorBox(ctx, opts, opts.newReport(e.boxes.Namer), func(box editor.Box, _ export.Devcontainer) error {
		return editor.Prepare(ctx, e.boxes, box)
	})
}

// withEditorBox checks the box against this host, and calls use.
func (e *Engine) withEditorBox(ctx context.Context, opts EditorOptions, r *export.Report, use func(editor.Box, export.Devcontainer) error) error {
	if err := r.Validate(); err != nil {
		return err
	}
	dir, err := workspace.Find(opts.Workspace)
	if err != nil {
		return err
	}
	dev, err := export.NewDevcontainer(dir, opts.Output)
	if err != nil {
		return err
	}
	req := request{Kind: plan.Editor, Folders: mounts.Folders{{Source: dir, Target: contract.Workspace}}, WorkspaceID: dev.Name()}
	spec, err := e.restrict(opts.Spec, req)
	if err != nil {
		return err
	}
	spec = forExport(spec, r)
	spec.Private = slices.Concat(spec.Private, editorHomes)
	// These say what the host runs, and with what rights, the next time that the editor opens.
	spec.ReadOnly = slices.Concat(spec.ReadOnly, []string{dev.Output, filepath.Join(dir, export.EditorFolder), filepath.Join(dir, export.EditorFolder+".json")})
	// It has to exist, to be made read-only.
	if err := os.MkdirAll(dev.Output, 0o777); err != nil {
		return fmt.Errorf("cannot write the export: %w", err)
	}
	// It stays if it has anything in it.
	defer func() { _ = os.Remove(dev.Output) }()
	draft, err := e.draft(ctx, spec, req, nil)
	if err != nil {
		return err
	}
	if dev.Network, err = e.editorNetwork(ctx, draft.Outline, r); err != nil {
		return err
	}
	gatewayImage, err := opts.findGateway(ctx, draft.Outline)
	if err != nil {
		return err
	}
	return use(editor.Box{
		Project: dev.Project(), Workspace: dir, File: dev.ComposeFile(), Settings: settingsDigest(spec, gatewayImage),
		Allow: spec.Network.Allow, Draft: draft, Proxies: spec.company.Only(standalone.ProxyKeys),
		Write: func(p *plan.Plan, payload plan.Payload, labels map[string]string) error {
			reportWarnings(payload, r)
			payload.Env = composeEnv(p, payload.Env, spec, opts.Secrets)
			return dev.WriteCompose(export.Box{Plan: p, Payload: payload, Isolation: confine, GatewayImage: gatewayImage}, labels, e.boxes.Share)
		},
	}, dev)
}

// findGateway returns "" for a box that needs none.
func (o EditorOptions) findGateway(ctx context.Context, p *plan.Plan) (string, error) {
	switch {
	case p.Export.Gateway == nil:
		return "", nil
	case o.FindGateway == nil:
		return "", fault.Invalid("the box needs a gateway beside it; set FindGateway in the export's options, to say where its image is")
	}
	return o.FindGateway(ctx)
}

// composeEnv leaves out the user's variables that Compose must not look for in the editor's environment: those of
// an env file, and those whose value the plan has changed, as it does one that has a key in it. The keeper brings them all.
func composeEnv(p *plan.Plan, env []string, spec Spec, named []string) []string {
	return slices.DeleteFunc(slices.Clone(env), func(pair string) bool {
		name, value, _ := strings.Cut(pair, "=")
		return slices.Contains(p.Export.Referenced, name) && (!slices.Contains(named, name) || value != spec.Env[name])
	})
}

// editorNetwork refuses a network of Compose's that this engine would leave open, or on which the box could not work.
func (e *Engine) editorNetwork(ctx context.Context, p *plan.Plan, r *export.Report) (n export.Network, err error) {
	facts, err := e.boxes.Client.Facts(ctx)
	if err != nil {
		return n, fault.Engine("ask about the engine", err)
	}
	_, hasGateway := p.Gateway()
	if hasGateway && !facts.OwnFiles {
		r.Gapf("the gateway is in a container, so a provider, proxy or allowed server on this machine must listen on the engine's bridge, not on loopback alone")
	}
	switch {
	case !hasGateway && p.Box.Network != "":
	case facts.Podman():
		n.HostOnBridge = true
		err = r.Lose(export.LossBridge, "Podman cannot keep this machine's servers and other containers apart from an editor's box, which is on a bridge")
	case !p.Network.Closed() && facts.OwnKernel(p.Box.Confinement.Runtime):
		err = fault.Invalid("an editor's box with its own kernel and an open network cannot look up names; use %s", fault.Field("Network.Mode").Is(NetworkAllowlist))
	default:
		n.Options, err = e.boxes.BridgeOptions(ctx)
	}
	return n, err
}

// settingsDigest leaves out the values that any start may find changed, and that restrict nothing.
func settingsDigest(spec Spec, gatewayImage string) string {
	secrets := map[string]Secret{}
	for name, secret := range spec.Network.Secrets {
		secrets[name] = Secret{Hosts: secret.Hosts}
	}
	spec.Env, spec.Certificates, spec.TimeZone, spec.Project, spec.Network.Secrets = nil, nil, nil, nil, secrets
	spec.Network.Allow = nil                                                 // It is compared by its entries.
	encoded, _ := json.Marshal([]any{spec, gatewayImage, program.Version()}) // Plain data always encodes.
	return fmt.Sprintf("%x", sha256.Sum256(encoded))
}

// checkStartCommand refuses a program that the box could replace, since the host runs it.
func checkStartCommand(command []string, folders mounts.Folders) error {
	if len(command) == 0 || !filepath.IsAbs(command[0]) {
		return fault.Invalid("nothing would guard the box; set StartCommand in the export's options, to a program's absolute path and its arguments")
	}
	for _, path := range []string{command[0], files.RealFolder(command[0]), files.RealPath(command[0])} {
		if folders.Writable().Contain(path) {
			return fault.Invalid("the editor would run %s on this machine, and the box could replace it; install it outside the box's folders, and export with that one", path)
		}
	}
	return nil
}
