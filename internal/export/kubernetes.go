package export

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/docker/go-units"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"boxbuild/internal/agent"
	"boxbuild/internal/box/container"
	"boxbuild/internal/box/contract"
	"boxbuild/internal/box/service"
	"boxbuild/internal/fault"
	"boxbuild/internal/registry"
	"boxbuild/internal/text"
)

// PodOptions describes a box for a cluster.
type PodOptions struct {
	// Spec.Image, and the services' images, are in a registry.
	Spec container.Spec
	// Name is the Pod's, and starts that of every other object.
	Name string
	// Command runs once, with no input. Without it the Pod waits for 'kubectl exec'.
	Command []string
	// Architecture chooses from an image that has several. The default is amd64.
	Architecture string
	// Secret has the keys. The default is Name with "-keys".
	Secret string
	// Secrets names further variables to take from it.
	Secrets []string
	// PullSecret names the Secret with the registry's login.
	PullSecret string
	// Storage is the size of each claim, in bytes. The default is 10 GiB.
	Storage int64
	// StorageClass is that of the claims. The default is the cluster's.
	StorageClass string
	// Transport reaches the registries. Nil means [http.DefaultTransport].
	Transport http.RoundTripper
}

// Manifests are a box's objects, as YAML.
type Manifests struct {
	YAML []byte
	Report
}

const (
	kubernetes = "Kubernetes"
	// formatLabel holds the version of the objects' names, and of what the claims hold.
	formatLabel = "boxbuild.export"
	// maxFiles is what a ConfigMap holds.
	maxFiles = units.MiB
)

var (
	podName    = text.Regexp(`^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$`)
	objectName = regexp.MustCompile(`^[a-z0-9]([a-z0-9-]*[a-z0-9])?(\.[a-z0-9]([a-z0-9-]*[a-z0-9])?)*$`)
	notInName  = regexp.MustCompile(`[^a-z0-9]+`)
	// These are the names that both a variable and a Secret's key may have.
	variableName = text.Regexp(`^[A-Za-z_][\w.-]{0,252}$`)
)

// PodName makes a Pod's name of a folder's.
func PodName(folder string) string {
	name := "box-" + strings.Trim(notInName.ReplaceAllString(strings.ToLower(folder), "-"), "-")
	return strings.TrimRight(name[:min(len(name), 63)], "-")
}

func (o PodOptions) validate() error {
	if !podName().MatchString(o.Name) {
		return fault.Invalid("%.80q cannot name a Pod: give PodOptions.Name up to 63 lower-case letters, digits and inner hyphens", o.Name)
	}
	for _, n := range [][2]string{{"PodOptions.Secret", o.Secret}, {"PodOptions.PullSecret", o.PullSecret}, {"PodOptions.StorageClass", o.StorageClass}, {"Spec.Runtime", o.Spec.Runtime}} {
		if n[1] != "" && (len(n[1]) > 253 || !objectName.MatchString(n[1])) {
			return fault.Invalid("%.80q cannot name an object of Kubernetes: give %s lower-case letters, digits, and inner hyphens and dots", n[1], n[0])
		}
	}
	for _, name := range slices.Concat(o.Secrets, slices.Sorted(maps.Keys(o.Spec.Env))) {
		if !variableName().MatchString(name) {
			return fault.Invalid("Kubernetes takes no variable named %.80q: start with a letter or _, and go on with letters, digits, _, - and dots", name)
		}
	}
	if o.Storage < units.MiB {
		return fault.Invalid("a claim of %d bytes holds nothing; write it with a unit, as in PodOptions.Storage=20g", o.Storage)
	}
	return o.Spec.Validate()
}

// Kubernetes returns a box as a NetworkPolicy, claims and a Pod. It asks only the registries.
func Kubernetes(ctx context.Context, isolation Isolation, opts PodOptions) (Manifests, error) {
	opts.Secret, opts.Storage = cmp.Or(opts.Secret, opts.Name+"-keys"), cmp.Or(opts.Storage, 10*units.GiB)
	if opts.Transport == nil {
		opts.Transport = http.DefaultTransport
	}
	if err := opts.validate(); err != nil {
		return Manifests{}, err
	}
	p := &pod{PodOptions: opts}
	row, images, err := p.pinImages(ctx)
	if err != nil {
		return Manifests{}, err
	}
	spec, provider, err := withoutGateway(p.Spec, row, opts.Secrets, &p.Report)
	if err != nil {
		return Manifests{}, err
	}
	if _, asked := opts.Spec.Env[provider.KeyVariable]; !asked && !slices.Contains(opts.Secrets, provider.KeyVariable) {
		p.optionalKey = provider.KeyVariable
	}
	policy := p.networkPolicy(&spec, row, provider)
	p.leaveHost(spec)
	layout, err := container.LayoutWithoutHost(spec, isolation, row, images)
	if err != nil {
		return Manifests{}, err
	}
	podSpec, err := p.podSpec(layout)
	if err != nil {
		return Manifests{}, err
	}

	// They are applied in this order, so the Pod never runs without its policy.
	objects := []object{p.object("networking.k8s.io/v1", "NetworkPolicy", p.Name, object{"spec": policy})}
	for _, name := range p.claims {
		objects = append(objects, p.claim(name))
	}
	if len(layout.Files) > 0 {
		files, err := p.configMap(layout.Files)
		if err != nil {
			return Manifests{}, err
		}
		objects = append(objects, files)
	}
	text, err := encode(append(objects, p.object("v1", "Pod", p.Name, object{"spec": podSpec}))...)
	p.explain(layout)
	return Manifests{text, p.Report}, err
}

// pinImages names every image by its digest, and returns the box's agent and the services' configurations.
func (p *pod) pinImages(ctx context.Context) (row agent.Agent, images map[string]ocispec.ImageConfig, err error) {
	inspect := func(ref string) (string, ocispec.Image, error) {
		pinned, image, err := registry.Inspect(ctx, ref, cmp.Or(p.Architecture, "amd64"), p.Transport)
		switch {
		case errors.Is(err, registry.ErrMissing):
			err = fault.Of(fault.ErrImageNotFound, "%s is not in its registry, where a cluster would pull it; push it, as 'boxbuild image --push --tag NAME' does for a box", ref)
		case err != nil:
			err = fmt.Errorf("cannot read the image %.200s from its registry: %w; check its name, and run 'docker login' if it is private", ref, err)
		case p.Architecture != "" && image.Architecture != p.Architecture:
			err = fault.Invalid("the image %s is for %.20s, and the Pod for %s; push one for that platform", ref, image.Architecture, p.Architecture)
		}
		return pinned, image, err
	}
	var box ocispec.Image
	if p.Spec.Image, box, err = inspect(p.Spec.Image); err != nil {
		return row, nil, err
	}
	if box.Config.Labels[contract.LabelBox] == "" {
		return row, nil, fault.Invalid("the image %s is not a box; 'boxbuild image --push' builds and pushes one", p.Spec.Image)
	}
	_, tooNew := contract.VersionOf(box.Config.Labels)
	if row, err = agent.FromLabels(box.Config.Labels); cmp.Or(tooNew, err) != nil {
		return row, nil, fault.Invalid("cannot export the image %s: %w", p.Spec.Image, cmp.Or(tooNew, err))
	}
	p.Architecture, images = box.Architecture, map[string]ocispec.ImageConfig{}
	services := map[string]service.Service{}
	for name, s := range p.Spec.Services {
		if s.Image != "" {
			var image ocispec.Image
			if s.Image, image, err = inspect(s.Image); err != nil {
				return row, nil, err
			}
			images[s.Image] = image.Config
		}
		services[name] = s
	}
	p.Spec.Services = services
	return row, images, nil
}

// leaveHost reports what a run does with the host's files.
func (p *pod) leaveHost(spec container.Spec) {
	for _, m := range spec.Mounts {
		p.gapf("nothing is mounted at %q, since the cluster does not have %q; add a volume of the cluster's", m.Target, m.Source)
	}
	if len(spec.Hide)+len(spec.HideUnder)+len(spec.Hidden)+len(spec.ReadOnly) > 0 {
		p.gapf("nothing in the workspace is hidden or read-only: it starts empty, and the box can read and change all that you copy in")
	}
}

func (p *pod) object(version, kind, name string, fields object) object {
	fields["apiVersion"], fields["kind"] = version, kind
	labels := p.selector()
	labels["app.kubernetes.io/managed-by"], labels[formatLabel] = "boxbuild", "v1"
	fields["metadata"] = object{"name": quoted(name), "labels": labels}
	return fields
}

func (p *pod) selector() object {
	return object{"app.kubernetes.io/name": "boxbuild", "app.kubernetes.io/instance": quoted(p.Name)}
}

func (p *pod) claim(volume string) object {
	spec := object{"accessModes": []string{"ReadWriteOnce"}, "resources": object{"requests": object{"storage": quantity(p.Storage)}}}
	spec.set("storageClassName", quoted(p.StorageClass))
	return p.object("v1", "PersistentVolumeClaim", p.Name+"-"+volume, object{"spec": spec})
}

func (p *pod) configMap(files map[string][]byte) (object, error) {
	fields, text, binary, size := object{}, object{}, object{}, 0
	for name, content := range files {
		if size += len(content); utf8.Valid(content) {
			text[name] = string(content)
		} else {
			binary[name] = base64.StdEncoding.EncodeToString(content)
		}
	}
	if size > maxFiles {
		return nil, fault.Invalid("the box's CA certificates are over a ConfigMap's limit of 1 MiB; give only those that the image lacks")
	}
	fields.set("data", text)
	fields.set("binaryData", binary)
	return p.object("v1", "ConfigMap", p.Name+"-"+filesVolume, fields), nil
}

// explain adds the steps.
func (p *pod) explain(l *container.Layout) {
	if names := secrets(l.Box.Config.Env); len(names) > 0 {
		p.stepf("kubectl create secret generic %s --from-env-file FILE   # with %s", p.Secret, strings.Join(names, ", "))
	}
	p.stepf("kubectl apply -f MANIFESTS")
	if len(p.Command) > 0 {
		p.stepf("kubectl logs --follow %s -c box", p.Name)
	} else {
		p.stepf("kubectl wait --for condition=Ready --timeout 10m pod/%s", p.Name)
		p.stepf("git archive HEAD | kubectl exec -i %s -c box -- tar -x --no-overwrite-dir", p.Name)
		p.stepf("kubectl exec -it %s -c box -- %s %s", p.Name, contract.Entrypoint, l.Box.Agent.Command)
	}
	if len(p.forwards) > 0 {
		p.stepf("kubectl port-forward %s %s", p.Name, strings.Join(p.forwards, " "))
	}
	p.stepf("kubectl delete pod %s   # the claims stay; 'delete -f' removes them too", p.Name)
}

// quantity spells a number of bytes.
func quantity(bytes int64) quoted {
	suffix := ""
	for _, larger := range []string{"Ki", "Mi", "Gi"} {
		if bytes%1024 != 0 {
			break
		}
		bytes, suffix = bytes/1024, larger
	}
	return quoted(fmt.Sprint(bytes, suffix))
}
