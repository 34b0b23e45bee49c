package kube

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"time"

	"boxbuild/internal/box/container"
	"boxbuild/internal/fault"
)

// cleanupTimeout bounds what is still done for a Pod after the caller has given up.
const cleanupTimeout = 15 * time.Second

// Access is what a script may do to the workspace. It names the container that runs the script.
type Access string

// The kinds of access.
const (
	Read  Access = "read"
	Write Access = "write"
)

// A Task runs scripts on a box's workspace, one at a time, in a Pod that the first of them starts.
type Task struct {
	box    *Box
	access []Access
	warn   func(format string, args ...any)
	// pod is set from before the Pod is created.
	pod   string
	ready bool
}

// Task returns a task for scripts with these kinds of access. It must be closed.
func (b *Box) Task(warn func(format string, args ...any), access ...Access) *Task {
	return &Task{box: b, access: access, warn: warn}
}

// Run runs a shell script in the workspace, with an empty /var/tmp. If it fails, the error has its stderr.
func (t *Task) Run(ctx context.Context, access Access, script string, args []string, stdin io.Reader, stdout io.Writer) error {
	if !t.ready {
		if err := t.start(ctx); err != nil {
			t.Close(ctx)
			return err
		}
		t.ready = true
	}
	return t.box.kubectl.exec(ctx, t.pod, string(access), script, args, stdin, stdout)
}

func (t *Task) start(ctx context.Context) error {
	b := t.box
	if err := b.checkTask(); err != nil {
		return err
	}
	for node := b.holder(); ; {
		if err := t.create(ctx, node); err != nil {
			return err
		}
		err := t.await(ctx, node)
		if moved, ok := errors.AsType[boxIsOn](err); ok {
			t.Close(ctx)
			node = string(moved)
			continue
		} else if err != nil {
			return err
		}
		break
	}
	// A Pod names its claim without the UID. From now on it keeps that claim from being replaced.
	claim, err := b.claimNow(ctx)
	if err == nil && claim.Metadata.UID != b.ClaimUID() {
		return fault.Of(fault.ErrConflict, "the claim %s was replaced just now; repeat the command", b.ClaimName())
	}
	return err
}

// checkTask returns the reason why no task can start on the box, if its objects show one.
func (b *Box) checkTask() error {
	if b.claim().Metadata.DeletionTimestamp != "" {
		return fault.Of(fault.ErrConflict, "the claim %s is being deleted, so no new Pod can mount it; while the box runs, 'kubectl cp' still reaches its files", b.ClaimName())
	}
	_, err := b.taskPod("", "", nil)
	return err
}

// holder returns the node that has the claim, or "". No Pod on another node can mount it.
func (b *Box) holder() (node string) {
	for _, o := range b.objects {
		if o.Kind != kindPod || o.ended() || o.Spec.NodeName == "" {
			continue
		} else if o.Metadata.Name == b.name {
			return o.Spec.NodeName
		} else if o.role() == roleTask {
			node = o.Spec.NodeName
		}
	}
	return node
}

func (t *Task) create(ctx context.Context, node string) error {
	// With a name of the server's choice, a request that gets no answer would leave a Pod that nothing deletes.
	name := t.box.name + taskSuffix + "-" + strings.ToLower(rand.Text()[:8])
	manifest, err := t.box.taskPod(name, node, t.access)
	if err != nil {
		return err
	} else if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	t.pod = name
	// An abandoned request could arrive after the deletion.
	creating, cancel := container.WithGracePeriod(ctx, cleanupTimeout)
	defer cancel()
	_, err = t.box.kubectl.run(creating, func(cmd *exec.Cmd) {
		ignoreInterrupt(cmd)
		cmd.Stdin = bytes.NewReader(manifest)
	}, "create", "--filename=-", "--validate=false", "--output=name")
	if err != nil {
		return fmt.Errorf("cannot create a Pod for its files: %w", err)
	}
	return nil
}

// Close deletes the Pod, even if ctx has ended, and the ended ones that killed commands have left.
func (t *Task) Close(ctx context.Context) {
	if t.pod == "" {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupTimeout)
	defer cancel()
	pods := []string{"pod/" + t.pod}
	for _, o := range t.box.objects {
		if o.Kind == kindPod && o.role() == roleTask && o.ended() {
			pods = append(pods, o.ref())
		}
	}
	if err := t.box.kubectl.delete(ctx, false, pods...); err != nil {
		t.warn("the Pod %s may be left in %s, where it ends by itself: %v", t.pod, t.box.Target(), err)
	}
	t.pod, t.ready = "", false
}
