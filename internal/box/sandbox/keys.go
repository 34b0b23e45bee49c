package sandbox

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"

	api "github.com/moby/moby/api/types/container"

	"boxbuild/internal/box/container"
	"boxbuild/internal/box/detached"
	"boxbuild/internal/box/gateway"
	"boxbuild/internal/box/hostenv"
	"boxbuild/internal/box/plan"
	"boxbuild/internal/box/toolchain"
	"boxbuild/internal/fault"
	"boxbuild/internal/fetch/web"
	"boxbuild/internal/files"
	"boxbuild/internal/state"
	"boxbuild/internal/text"
)

// given has the gateway.Credentials that this process gave to Create, by the sandbox's id. Nothing else may keep them.
var given sync.Map

// An Origin is where a sandbox was made. It holds paths and names, and never a value.
type Origin struct {
	Version int `json:"v"`
	// Project is the root of the project whose settings it has, if any.
	Project string `json:"project,omitempty"`
	// EnvFiles are where its keys were looked for.
	EnvFiles []string `json:"envFiles,omitempty"`
	// Elsewhere names the secrets whose values did not come from the environment. There the same name may be a stronger token's.
	Elsewhere []string `json:"elsewhere,omitempty"`
	// Logins are the addresses of the registries that had one.
	Logins []string `json:"logins,omitempty"`
	// AwaitsMonitor lets it start without its key or ssh agent, and wait for a monitor that has them.
	AwaitsMonitor bool `json:"awaitsMonitor,omitempty"`
}

const originVersion = 1

// noteCredentials records where those of a new sandbox come from.
func (o *Origin) noteCredentials(n plan.Network, c gateway.Credentials) {
	for _, secret := range n.Secrets {
		if c.Values[secret.Name] != os.Getenv(secret.Name) {
			o.Elsewhere = append(o.Elsewhere, secret.Name)
		}
	}
	for _, login := range c.Logins {
		o.Logins = append(o.Logins, login.Prefix)
	}
}

// originOf reads a container's labels. A sandbox from a release that stored no origin waits for its monitor.
func originOf(labels map[string]string) Origin {
	var origin Origin
	// The fields of a later version need not fit, and its number is read all the same.
	if err := json.Unmarshal([]byte(labels[labelSandboxOrigin]), &origin); origin.Version <= originVersion && (err != nil || origin.Version < 1) {
		return Origin{AwaitsMonitor: true}
	}
	return origin
}

// hostSide is what this process can give a sandbox's gateway.
type hostSide struct {
	// credentials is nil if the sandbox needs no gateway, or something is missing.
	credentials *gateway.Credentials
	// lacks says what is missing, and awaitsMonitor that this is no error.
	lacks         error
	awaitsMonitor bool
}

// findHostSide fails only for options or a label that cannot be used, and for a secret's command.
func (s *Sandboxes) findHostSide(ctx context.Context, box *Sandbox, found *api.InspectResponse, p *plan.Plan, opts StartOptions) (hostSide, error) {
	origin := originOf(found.Config.Labels)
	if origin.Version > originVersion {
		return hostSide{}, fmt.Errorf("the sandbox's label %s was %w; upgrade this one", labelSandboxOrigin, state.ErrNewer)
	}
	lookup, err := hostenv.NewLookup(opts.EnvFiles, origin.EnvFiles)
	if err != nil {
		return hostSide{}, fault.Invalid("%w", err)
	}
	if err := s.checkUnreadable(box, p.Workspace, opts.EnvFiles, origin); err != nil || !p.Network.NeedsGateway() {
		return hostSide{}, err
	}
	printed, err := s.commandValues(ctx, box, p, lookup.Named)
	if err != nil {
		return hostSide{}, err
	}
	stored, _ := given.Load(box.ID)
	created, _ := stored.(gateway.Credentials)
	key := func(variable string) string {
		found := lookup.Key
		if slices.Contains(origin.Elsewhere, variable) {
			found = lookup.OfBox
		}
		return cmp.Or(lookup.Named(variable), printed[variable], created.Values[variable], found(variable))
	}
	h := hostSide{awaitsMonitor: origin.AwaitsMonitor}
	if missing := missingVariables(p.Network, key); len(missing) > 0 {
		h.lacks = fault.Invalid("sandbox %q was made with %s, whose value is never stored, and cannot be found now; set it where it was set then, or start the sandbox with %s",
			box.WorkspaceID, strings.Join(missing, " and "), fault.Field("StartOptions.EnvFiles").Is("FILE"))
		for _, variable := range missing {
			h.lacks = errors.Join(h.lacks, lookup.Problem(variable))
		}
	} else if p.Network.SSHAgent {
		h.lacks = container.Gateway{}.CheckAgent()
	}
	if h.lacks == nil {
		h.credentials = new(p.Network.Credentials(key, created.Logins))
		s.warnOfLostLogins(box, p, origin, created.Logins)
	}
	return h, nil
}

func (s *Sandboxes) warnOfLostLogins(box *Sandbox, p *plan.Plan, origin Origin, created []web.Credential) {
	if len(origin.Logins) == 0 {
		return
	}
	found := slices.Concat(created, toolchain.Logins(p.Network.Sources, p.Workspace.Folders.Writable().Sources()))
	for _, address := range origin.Logins {
		if !slices.ContainsFunc(found, func(login web.Credential) bool { return login.Prefix == address }) {
			s.engine.Warn("sandbox %q was made with your login for %s, which this shell's settings lack; to download from there, stop it, and start it with those",
				box.WorkspaceID, text.Clean(address))
		}
	}
}

// checkUnreadable refuses an env file that the sandbox could read. Those that it was made with were hidden then.
func (s *Sandboxes) checkUnreadable(box *Sandbox, w plan.Workspace, envFiles []string, origin Origin) error {
	for _, name := range envFiles {
		path := files.RealPath(name)
		if !w.Folders.Contain(path) || slices.Contains(origin.EnvFiles, path) {
			continue
		}
		hidden, err := s.findHidden(w)
		if err != nil {
			return err
		} else if !files.Overlap(slices.Concat(hidden, detached.HideRules(w).Unseen), []string{path}) {
			return fault.Invalid("sandbox %q can read %s, which is in one of its folders; move the file out, or create the sandbox again with %s, which hides it",
				box.WorkspaceID, name, fault.Field("HostOptions.EnvFiles").Is(name))
		}
	}
	return nil
}

func missingVariables(n plan.Network, key func(variable string) string) []string {
	return slices.DeleteFunc(n.HeldVariables(), func(variable string) bool { return key(variable) != "" })
}
