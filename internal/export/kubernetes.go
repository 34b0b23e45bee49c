package export

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/docker/go-units"

	"boxbuild/internal/box/contract"
	"boxbuild/internal/box/plan"
	"boxbuild/internal/fault"
)

// PodOptions are explained by runtime.PodOptions.
type PodOptions struct {
	Name, Architecture               string
	Secret, PullSecret, StorageClass string
	Storage                          int64
	// Clone says that the box waits for its workspace.
	Clone bool
	// Withheld is for the command that sends the workspace.
	Withheld []byte
	// Agent is the command of the image's agent, for a box that has no command of its own.
	Agent string
}

const (
	kubernetes = "Kubernetes"
	// maxFiles is what 'kubectl apply' can keep of an object, with room for its encoding.
	maxFiles = 180 * units.KiB
	// minKey keeps a word that stands in for a key, such as "none", from being taken for a secret.
	minKey = 8
	// taskLife ends the Pod of a command on a clone that was killed.
	taskLife = 2 * time.Hour
)

// A manifest is the objects of one box, while they are written.
type manifest struct {
	Box
	PodOptions
	*Report
	// claims are the volumes that last.
	claims []string
	// changing has the values of the box's [plan.Part.Changing].
	changing map[string][]byte
}

// Kubernetes returns a box and its gateway as Pods, with their policies, claims and files, in YAML.
func Kubernetes(box Box, opts PodOptions, r *Report) ([]byte, error) {
	m := &manifest{Box: box, PodOptions: opts, Report: r, changing: map[string][]byte{}}
	if box.Plan.Box.User.UID == 0 {
		return nil, fault.Invalid("the restricted Pod Security level admits no root; give %s another uid, such as %d", fault.Field("Spec.User"), contract.UID)
	}
	for _, name := range slices.Sorted(maps.Keys(box.Payload.Credentials.Values)) {
		if key := box.Payload.Credentials.Values[name]; len(key) >= minKey && strings.Contains(strings.Join(box.Payload.Command, " "), key) {
			return nil, fault.Invalid("the command has the value of %s, which would be written and reach the box; have a shell in the box expand it, as in sh -c 'COMMAND \"$%[1]s\"'", name)
		}
	}
	pods, err := m.pod(plan.BoxPart, box.Plan.Parts(box.Payload)...)
	if err != nil {
		return nil, err
	}
	if gateway, has := box.gateway(); has {
		ofGateway, err := m.pod(plan.GatewayPart, gateway)
		if err != nil {
			return nil, err
		}
		pods = append(ofGateway, pods...)
	}
	task, err := m.task()
	if err != nil {
		return nil, err
	}
	changing, err := m.configMap(plan.BoxPart, m.changingName(), m.changing)
	if err != nil {
		return nil, err
	}
	// They are applied in this order, so no Pod runs without its policy.
	objects := slices.Concat(m.policies(), m.services())
	for _, name := range m.claims {
		objects = append(objects, m.claim(name))
	}
	m.explain()
	return encode(slices.Concat(objects, []object{task, changing}, pods)...)
}

// nameOf names the Pod of a part.
func (m *manifest) nameOf(part string) string {
	if part == plan.BoxPart {
		return m.Name
	}
	return m.Name + "-" + part
}

// changingName is no other box's, since a box's name has no dot.
func (m *manifest) changingName() string { return m.Name + ".env" }

// selector has the labels of a part's Pod.
func (m *manifest) selector(part string) object {
	return object{contract.LabelRole: strings.TrimSuffix("boxbuild-"+part, "-"+plan.BoxPart), contract.LabelInstance: quoted(m.Name)}
}

func (m *manifest) object(part, version, kind, name string, fields object) object {
	fields["apiVersion"], fields["kind"] = version, kind
	labels := m.selector(part)
	labels["app.kubernetes.io/managed-by"], labels[contract.LabelExport] = "boxbuild", "v1"
	fields["metadata"] = object{"name": quoted(name), "labels": labels}
	return fields
}

func (m *manifest) claim(volume string) object {
	spec := object{"accessModes": []string{"ReadWriteOnce"}, "resources": object{"requests": object{"storage": quantity(m.Storage)}}}
	spec.set("storageClassName", quoted(m.StorageClass))
	return m.object(plan.BoxPart, "v1", "PersistentVolumeClaim", m.Name+"-"+volume, object{"spec": spec})
}

func (m *manifest) configMap(part, name string, files map[string][]byte) (object, error) {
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
		return nil, fault.Invalid("the CA certificates and settings of the %s are over %d KiB, which 'kubectl apply' cannot send; name a smaller bundle in SSL_CERT_FILE, or allow fewer hosts", part, maxFiles/units.KiB)
	}
	fields.set("data", text)
	fields.set("binaryData", binary)
	return m.object(part, "v1", "ConfigMap", name, fields), nil
}

// task returns a ConfigMap with the Pod that the commands on a clone start. It outlasts the box's own Pod.
func (m *manifest) task() (object, error) {
	objects, err := m.pod(plan.TaskPart, m.Plan.Task())
	if err != nil {
		return nil, err
	}
	task, name := objects[len(objects)-1], m.nameOf(plan.TaskPart)
	metadata := task["metadata"].(object)
	delete(metadata, "name")
	metadata["generateName"] = name + "-"
	task["spec"].(object)["activeDeadlineSeconds"] = int(taskLife.Seconds())
	encoded, err := json.Marshal(task)
	if err != nil {
		return nil, err
	}
	return m.configMap(plan.TaskPart, name, map[string][]byte{contract.TaskPod: encoded, contract.TaskWithheld: m.Withheld})
}

// explain adds the steps.
func (m *manifest) explain() {
	if names := m.keyNames(); names != "" {
		m.stepf("boxbuild export secret FLAGS | kubectl apply -f -   # with this export's flags, for %s", names)
	}
	m.stepf("kubectl apply -f MANIFESTS")
	if m.Clone || m.Agent != "" {
		m.stepf("boxbuild work send %s", m.Name)
	}
	if m.Agent == "" {
		m.stepf("kubectl logs --follow %s", m.Name)
	} else {
		m.stepf("kubectl wait --for condition=Ready --timeout 10m pod/%s", m.Name)
		m.stepf("kubectl exec -it %s -- %s %s", m.Name, contract.Entrypoint, m.Agent)
	}
	m.explainPorts()
	if m.Plan.Network.NeedsGateway() {
		m.stepf("kubectl logs %s   # every connection", m.nameOf(plan.GatewayPart))
	}
	if m.Clone || m.Agent != "" {
		m.stepf("boxbuild work diff %s   # and then 'work apply'", m.Name)
	}
	m.stepf("kubectl delete pods -l app.kubernetes.io/instance=%s,app.kubernetes.io/managed-by=boxbuild   # the claims stay", m.Name)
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
