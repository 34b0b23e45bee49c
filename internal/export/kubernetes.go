package export

import (
	"encoding/base64"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/docker/go-units"

	"boxbuild/internal/agent"
	"boxbuild/internal/box/contract"
	"boxbuild/internal/fault"
	"boxbuild/internal/text"
)

// PodOptions are explained by runtime.PodOptions.
type PodOptions struct {
	Name, Architecture               string
	Secret, PullSecret, StorageClass string
	Storage                          int64
	// Agent is the image's.
	Agent agent.Agent
	// OptionalKey names a variable that may be missing from the Secret, since a login can take its place.
	OptionalKey string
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

// Validate refuses what Kubernetes would, in o, in the name of a RuntimeClass, and in those of some variables.
func (o PodOptions) Validate(runtimeClass string, variables []string) error {
	if !podName().MatchString(o.Name) {
		return fault.Invalid("%.80q cannot name a Pod: give %s up to 63 lower-case letters, digits and inner hyphens", o.Name, fault.Field("PodOptions.Name"))
	}
	for _, n := range []fault.Setting{
		fault.Field("PodOptions.Secret").Is(o.Secret), fault.Field("PodOptions.PullSecret").Is(o.PullSecret),
		fault.Field("PodOptions.StorageClass").Is(o.StorageClass), fault.Field("Spec.Runtime").Is(runtimeClass),
	} {
		if n.Value != "" && (len(n.Value) > 253 || !objectName.MatchString(n.Value)) {
			return fault.Invalid("%.80q cannot name an object of Kubernetes: give %s lower-case letters, digits, and inner hyphens and dots", n.Value, n.Is(""))
		}
	}
	for _, name := range variables {
		if !variableName().MatchString(name) {
			return fault.Invalid("Kubernetes takes no variable named %.80q: start with a letter or _, and go on with letters, digits, _, - and dots", name)
		}
	}
	if o.Storage < units.MiB {
		return fault.Invalid("a claim of %d bytes holds nothing; write it with a unit, as in %s", o.Storage, fault.Field("PodOptions.Storage").Is("20g"))
	}
	return nil
}

// Kubernetes returns a box as a NetworkPolicy, claims and a Pod, in YAML.
func Kubernetes(box Box, opts PodOptions, r *Report) ([]byte, error) {
	p := &pod{Box: box, PodOptions: opts, Report: r}
	policy, err := p.networkPolicy()
	if err != nil {
		return nil, err
	}
	podSpec, err := p.podSpec()
	if err != nil {
		return nil, err
	}
	// They are applied in this order, so the Pod never runs without its policy.
	objects := []object{p.object("networking.k8s.io/v1", "NetworkPolicy", p.Name, object{"spec": policy})}
	for _, name := range p.claims {
		objects = append(objects, p.claim(name))
	}
	if len(box.Payload.Files) > 0 {
		files, err := p.configMap(box.Payload.Files)
		if err != nil {
			return nil, err
		}
		objects = append(objects, files)
	}
	p.explain()
	return encode(append(objects, p.object("v1", "Pod", p.Name, object{"spec": podSpec}))...)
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
		size += len(content)
		if utf8.Valid(content) {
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
func (p *pod) explain() {
	if names := secrets(p.Payload.Env); len(names) > 0 {
		p.stepf("kubectl create secret generic %s --from-env-file FILE   # with %s", p.Secret, strings.Join(names, ", "))
	}
	p.stepf("kubectl apply -f MANIFESTS")
	if len(p.Payload.Command) > 0 {
		p.stepf("kubectl logs --follow %s -c box", p.Name)
	} else {
		p.stepf("kubectl wait --for condition=Ready --timeout 10m pod/%s", p.Name)
		p.stepf("git archive HEAD | kubectl exec -i %s -c box -- tar -x --no-overwrite-dir", p.Name)
		p.stepf("kubectl exec -it %s -c box -- %s %s", p.Name, contract.Entrypoint, p.Agent.Command)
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
