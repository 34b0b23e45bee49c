package kube

import (
	"cmp"
	"context"
	"os/exec"
	"slices"
	"strings"
	"syscall"

	"boxbuild/internal/box/contract"
	"boxbuild/internal/fault"
	"boxbuild/internal/text"
)

// What the export names its objects.
const (
	roleBox     = "boxbuild"
	roleGateway = "boxbuild-gateway"
	roleTask    = "boxbuild-task"

	claimSuffix = "-workspace"
	taskSuffix  = "-task"
)

const (
	kindClaim     = "PersistentVolumeClaim"
	kindConfigMap = "ConfigMap"
	kindPod       = "Pod"
)

// An object has the fields that this package reads, of any kind.
type object struct {
	Kind     string
	Metadata struct {
		Name, Namespace, UID, DeletionTimestamp string
		Labels                                  map[string]string
	}
	Data   map[string]string
	Spec   struct{ NodeName string }
	Status struct {
		Phase, Reason, Message string
		Conditions             []struct{ Type, Status, Message string }

		InitContainerStatuses, ContainerStatuses []containerStatus
	}
}

type containerStatus struct {
	ContainerID string
	State       struct {
		Running             *struct{}
		Waiting, Terminated *struct{ Reason, Message string }
	}
}

func (o object) role() string { return o.Metadata.Labels[contract.LabelRole] }

func (o object) ended() bool { return o.Status.Phase == "Succeeded" || o.Status.Phase == "Failed" }

func (o object) ref() string { return strings.ToLower(o.Kind) + "/" + o.Metadata.Name }

// A Box is the objects of an exported box, as they were at one moment.
type Box struct {
	kubectl Kubectl
	name    string
	objects []object
}

var boxName = text.Regexp(`^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$`)

// CheckName refuses a name that no exported box can have.
func CheckName(name string) error {
	if !boxName().MatchString(name) {
		return fault.Invalid("%.80q cannot name a box in a cluster: use up to 63 lower-case letters, digits and inner hyphens", name)
	}
	return nil
}

func selector(name string) string {
	return "--selector=" + contract.LabelInstance + "=" + name + "," + contract.LabelRole + " in (" + roleBox + "," + roleGateway + "," + roleTask + ")"
}

// Look returns the claims, ConfigMaps and Pods of a box. There may be none.
func (k Kubectl) Look(ctx context.Context, name string) (*Box, error) {
	var list struct{ Items []object }
	if err := k.read(ctx, &list, "get", "persistentvolumeclaims,configmaps,pods", selector(name)); err != nil {
		return nil, err
	}
	b := &Box{k, name, list.Items}
	if b.ClaimUID() == "" {
		// A claim that has lost its labels is not gone.
		claim, err := b.claimNow(ctx)
		if err != nil {
			return nil, err
		}
		b.objects = append(b.objects, claim)
	}
	b.kubectl.Namespace = cmp.Or(k.Namespace, b.claim().Metadata.Namespace)
	return b, nil
}

func (b *Box) claimNow(ctx context.Context) (claim object, err error) {
	err = b.kubectl.read(ctx, &claim, "get", "persistentvolumeclaim", b.ClaimName(), "--ignore-not-found")
	return claim, err
}

// find returns the zero value if there is no such object.
func (b *Box) find(kind, name string) object {
	for _, o := range b.objects {
		if o.Kind == kind && o.Metadata.Name == name {
			return o
		}
	}
	return object{}
}

func (b *Box) claim() object { return b.find(kindClaim, b.ClaimName()) }

// Target is where the box is. If it has a claim, that includes the namespace.
func (b *Box) Target() Target { return b.kubectl.Target }

// ClaimName names the workspace's claim.
func (b *Box) ClaimName() string { return b.name + claimSuffix }

// ClaimUID tells that claim from any other of its name. It is "" if there is none.
func (b *Box) ClaimUID() string { return b.claim().Metadata.UID }

// Withheld is what the export says to keep out of the workspace, or "".
func (b *Box) Withheld() string {
	return b.find(kindConfigMap, b.name+taskSuffix).Data[contract.TaskWithheld]
}

// PodUID is "" if the box has no Pod.
func (b *Box) PodUID() string { return b.find(kindPod, b.name).Metadata.UID }

// Running reports whether the box has a Pod that has not ended.
func (b *Box) Running() bool { return b.PodUID() != "" && !b.find(kindPod, b.name).ended() }

// Remove deletes what the export made for the box, which is never a Secret. It does not wait for the claims to go.
func (b *Box) Remove(ctx context.Context) error {
	var others struct{ Items []object }
	if err := b.kubectl.read(ctx, &others, "get", "services,networkpolicies.networking.k8s.io", selector(b.name)); err != nil {
		return err
	}
	var pods, rest []string
	for _, o := range slices.Concat(b.objects, others.Items) {
		switch exported := o.Metadata.Labels[contract.LabelExport] != ""; {
		case o.Kind == kindPod && (exported || o.role() == roleTask):
			pods = append(pods, o.ref())
		case o.Kind == "NetworkPolicy" && exported:
			// Some network plugins have a kind of that name too.
			rest = append(rest, "networkpolicies.networking.k8s.io/"+o.Metadata.Name)
		case exported && o.ref() != b.claim().ref():
			rest = append(rest, o.ref())
		}
	}
	// No Pod may outlast its policy. The workspace goes last, since only it shows that the rest is this box's.
	if err := b.kubectl.delete(ctx, true, pods...); err != nil {
		return err
	} else if err := b.kubectl.delete(ctx, false, rest...); err != nil {
		return err
	}
	return b.kubectl.delete(ctx, false, b.claim().ref())
}

func (k Kubectl) delete(ctx context.Context, wait bool, refs ...string) error {
	if len(refs) == 0 {
		return nil
	}
	// A kuberc may ask for a confirmation.
	args := []string{"delete", "--ignore-not-found", "--interactive=false", "--grace-period=1"}
	if !wait {
		args = append(args, "--wait=false")
	}
	_, err := k.run(ctx, ignoreInterrupt, append(args, refs...)...)
	return err
}

// ignoreInterrupt keeps the terminal's Ctrl-C from a command.
func ignoreInterrupt(cmd *exec.Cmd) { cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} }
