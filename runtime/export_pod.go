package runtime

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/docker/go-units"

	"boxbuild/internal/box/contract"
	"boxbuild/internal/box/gateway"
	"boxbuild/internal/box/hostenv"
	"boxbuild/internal/box/mounts"
	"boxbuild/internal/box/plan"
	"boxbuild/internal/box/standalone"
	"boxbuild/internal/box/workspace"
	"boxbuild/internal/engine"
	"boxbuild/internal/export"
	"boxbuild/internal/fault"
	"boxbuild/internal/publicroots"
	"boxbuild/pins"
)

// PodOptions describes a box for a cluster. Spec.Image and Name are required.
type PodOptions struct {
	// Spec.Image, and the services' images, are in a registry. Each variable of Spec.Env is a reference to a Secret.
	Spec Spec
	// Name is the Pod's, and starts that of every other object.
	Name string
	// Clone makes the box wait until its workspace has been sent, and then run its setup steps.
	Clone bool
	// Command runs once, with no input. Without it the Pod waits for 'kubectl exec'.
	Command []string
	// Architecture chooses from an image that has several. The default is amd64.
	Architecture string
	// Secret has the gateway's keys. The default is Name with "-keys". The one with "-env" after that has the box's variables.
	Secret string
	// Secrets names further variables, whose values only the Secrets have.
	Secrets []string
	// GatewayImage is the gateway's, in a registry. Without it FindGateway is asked, such as build.Client.PushedGateway.
	GatewayImage string
	FindGateway  func(ctx context.Context, boxImage string, platform pins.Platform) (string, error)
	// Accept has the restrictions that the box may do without.
	Accept []Loss
	// PullSecret names the Secret with the registry's login.
	PullSecret string
	// Storage is the size of each claim, in bytes. The default is 10 GiB.
	Storage int64
	// StorageClass is that of the claims. The default is the cluster's.
	StorageClass string
	// Transport reaches the registries. Nil means [http.DefaultTransport].
	Transport http.RoundTripper
}

// Manifests are a box's Kubernetes objects, as YAML.
type Manifests struct {
	YAML   []byte
	Report ExportReport
}

// cluster stands for the engine of a Pod. ExportKubernetes deals with what a kubelet cannot enforce.
var cluster = engine.Facts{Seccomp: true, Limits: engine.Limits{Memory: true, Swap: true, Pids: true, CPUs: true, CPUShares: true}}

// ExportKubernetes returns a box and its gateway as two Pods, with the isolation of a run, and with their
// NetworkPolicies and claims. It needs no engine, and asks the images' registries for their digests.
// The result has the value of no key, secret or variable: [ExportSecrets] gives those.
func ExportKubernetes(ctx context.Context, opts PodOptions) (Manifests, error) {
	r := opts.newReport(ctx)
	opts.Spec = withStandIns(opts.Spec, opts.Secrets)
	pod, err := draftPod(ctx, opts, r)
	if err != nil {
		return Manifests{}, err
	}
	if err := pod.report(r); err != nil {
		return Manifests{}, err
	}
	box, err := pod.plan()
	if err != nil {
		return Manifests{}, err
	}
	reportWarnings(box.Payload, r)
	if box.GatewayImage, err = pod.findGateway(ctx, box.Plan); err != nil {
		return Manifests{}, err
	}
	if err := reportLoopback(box.Plan.Network, r); err != nil {
		return Manifests{}, err
	}
	yaml, err := export.Kubernetes(box, pod.objects, r)
	return Manifests{YAML: yaml, Report: ExportReport{Gaps: r.Gaps, Steps: r.Steps}}, err
}

// ExportSecrets returns, as YAML, the Secrets for the box that [ExportKubernetes] makes of the same options. They have
// the values that a run would have: for the gateway the provider's key, the secrets and the registries' logins, and
// apart from those the box's variables. Give the result to the cluster, and keep it in no file.
func ExportSecrets(ctx context.Context, opts PodOptions) ([]byte, error) {
	if missing := missingValues(opts.Spec, opts.Secrets); len(missing) > 0 {
		return nil, fault.Invalid("the box needs %s, and this machine has no value for that; set it in the environment", strings.Join(slices.Sorted(slices.Values(missing)), ", "))
	}
	pod, err := draftPod(ctx, opts, opts.newReport(ctx))
	if err != nil {
		return nil, err
	}
	box, err := pod.plan()
	if err != nil {
		return nil, err
	}
	proxies, _ := gatewayProxies(opts.Spec)
	return export.Secrets(box, pod.objects, proxies)
}

func (o PodOptions) newReport(ctx context.Context) *export.Report {
	return newReport(fault.NamerOf(ctx), fault.Field("PodOptions.Accept"), o.Accept)
}

// A podDraft is a Pod whose images have been looked up.
type podDraft struct {
	opts    PodOptions
	objects export.PodOptions
	images  *pushedImages
	// spec names the box's image by its digest.
	spec  Spec
	req   request
	facts facts
}

func draftPod(ctx context.Context, opts PodOptions, r *export.Report) (_ *podDraft, err error) {
	d := &podDraft{
		opts: opts, spec: forExport(opts.Spec, r), facts: facts{Engine: cluster, Keys: keysInEnvironment(opts.Spec.Network)},
		images: &pushedImages{architecture: opts.Architecture, transport: cmp.Or(opts.Transport, http.DefaultTransport)},
		req:    request{Kind: plan.Pod, Command: opts.Command, WorkspaceID: opts.Name, UnenforcedPolicy: r.Accepts(export.LossPolicy)},
		objects: export.PodOptions{
			Name: opts.Name, Clone: opts.Clone, Secret: cmp.Or(opts.Secret, opts.Name+"-keys"), PullSecret: opts.PullSecret,
			Storage: cmp.Or(opts.Storage, 10*units.GiB), StorageClass: opts.StorageClass,
		},
	}
	if err := cmp.Or(r.Validate(), d.objects.Validate(d.spec.Runtime, slices.Sorted(maps.Keys(d.spec.Env))), d.spec.Validate()); err != nil {
		return nil, err
	}
	if opts.Clone {
		d.req.Clone = opts.Name
	}
	if folders := d.spec.restricted.folders; len(folders) > 0 {
		d.req.Folders = mounts.Folders{{Source: folders[0], Target: contract.Workspace}}
	}
	if d.objects.Withheld, err = opts.Spec.withheld().Export(cmp.Or(d.spec.restricted.folders...)); err != nil {
		return nil, err
	}
	// Both images have the public ones, and a whole bundle would fill most of a ConfigMap.
	d.spec.Certificates = publicroots.Beyond(d.spec.Certificates)
	if err := d.gatherFacts(ctx); err != nil {
		return nil, err
	}
	d.objects.Architecture = d.images.architecture
	if len(opts.Command) == 0 {
		d.objects.Agent = d.facts.Image.Agent.Command
	}
	return d, nil
}

func (d *podDraft) gatherFacts(ctx context.Context) (err error) {
	f := &d.facts
	if d.spec.Image, f.Image, err = d.images.inspectBox(ctx, d.spec.Image); err != nil {
		return err
	}
	if f.Services, err = d.images.inspectServices(ctx, d.spec); err != nil {
		return err
	}
	if f.User, err = parseUser(d.spec.User); err != nil {
		return err
	}
	if f.Registries, err = registriesOf(d.spec, d.req, f.Image, nil); err != nil {
		return err
	}
	f.chooseHome(d.spec, nil)
	// All of this workspace is a volume, so only the home folder has private folders.
	survey, err := workspace.Look(workspace.Request{Private: slices.Concat(d.spec.Private, f.Image.Agent.State), Home: f.Home})
	if err == nil {
		f.Files = survey.Facts
	}
	return err
}

func (d *podDraft) plan() (export.Box, error) {
	p, payload, err := makePlan(d.spec, d.req, d.facts)
	return export.Box{Plan: p, Payload: payload, Isolation: confine}, err
}

// findGateway returns "" for a box that needs none.
func (d *podDraft) findGateway(ctx context.Context, p *plan.Plan) (string, error) {
	switch {
	case p.Export.Gateway == nil:
		return "", nil
	case d.opts.GatewayImage != "":
		return d.images.inspectGateway(ctx, d.opts.GatewayImage)
	case d.opts.FindGateway != nil:
		return d.opts.FindGateway(ctx, d.spec.Image, pins.Platform("linux/"+d.images.architecture))
	}
	return "", fault.Invalid("the box needs a gateway beside it; name its image with %s", fault.Field("PodOptions.GatewayImage"))
}

// report names what a Pod cannot have, and refuses to drop a restriction.
func (d *podDraft) report(r *export.Report) error {
	const kubelets = "only podPidsLimit in the kubelets' configuration limits a Pod's processes"
	if pids := d.spec.Limits.Pids; pids == 0 {
		r.Gapf(kubelets)
	} else if err := r.Lose(export.LossPids, "%s cannot be kept, since "+kubelets, fault.Field("Limits.Pids").Is(pids)); err != nil {
		return err
	}
	n := d.spec.Network
	switch {
	case !n.Closed():
		r.Gapf("an open network reaches the cluster's own services too, and a cloud's metadata service")
	case d.req.UnenforcedPolicy:
		r.Gapf("nothing checks that the cluster enforces the NetworkPolicy; if it does not, the box reaches all that other Pods do")
	}
	if n.Join != "" {
		r.Gapf("%s is not carried: %s is a network of this machine's engine", fault.Field("Network.Join"), n.Join)
	}
	if _, local := gatewayProxies(d.opts.Spec); len(local) > 0 && n.Mode != NetworkNone {
		r.Gapf("the gateway does without %s, which is on this machine's loopback; give it the cluster's proxy with %s", strings.Join(local, ", "), fault.Field("HostOptions.Env").Is(local[0]+"=ADDRESS"))
	}
	if len(d.spec.Services) > 0 {
		r.Gapf("the services share the box's System V IPC, have no init, and are started again if they end")
	}
	return nil
}

// reportLoopback names what the gateway admits on this machine, which a cluster cannot reach.
func reportLoopback(n plan.Network, r *export.Report) error {
	if row, err := n.Provider.Row(); err == nil && n.Mode != plan.None && gateway.OnLoopback(row.URL) {
		return fault.Invalid("the provider %s is on this machine's loopback; give %s an address that the cluster can reach", row.Name, fault.Field("Network.ProviderURL"))
	}
	if local := n.OnLoopback(); len(local) > 0 {
		r.Gapf("these are on this machine's loopback, and so out of the box's reach: %s", strings.Join(local, ", "))
	}
	return nil
}

// gatewayProxies returns the proxies that the user gave a closed box, or else this machine's. local names those that only this machine has.
func gatewayProxies(spec Spec) (proxies map[string]string, local []string) {
	proxies = map[string]string{}
	for _, name := range standalone.ProxyKeys {
		address := spec.company[name]
		if spec.Network.Closed() {
			address = cmp.Or(spec.Env[strings.ToLower(name)], spec.Env[name], address)
		}
		if name != "NO_PROXY" && hostenv.OnLoopback(address) {
			local = append(local, name)
		} else {
			proxies[name] = address
		}
	}
	return proxies, local
}
