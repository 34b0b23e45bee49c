package kube

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"boxbuild/internal/fault"
	"boxbuild/internal/text"
	"boxbuild/internal/wait"
)

const (
	// reportInterval is how often the reason for a wait is looked up.
	reportInterval = 15 * time.Second
	// stuckTimeout is for a Pod that the cluster reports trouble with. That may pass, as when its claim gets bound.
	stuckTimeout = 90 * time.Second
	// startTimeout is for one that makes progress, such as a new node or the pull of its image.
	startTimeout = 10 * time.Minute
)

// hopeless are the reasons for a container's wait that need the user.
var hopeless = []string{"ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName", "CreateContainerConfigError", "CreateContainerError"}

// boxIsOn is the node that the box has gone to, which is not the task's.
type boxIsOn string

func (node boxIsOn) Error() string { return "the box is on the node " + string(node) }

// await waits until the Pod runs. pinned is the node that it was sent to, if any.
func (t *Task) await(ctx context.Context, pinned string) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	changes, ended := make(chan change), make(chan error, 1)
	go func() { ended <- t.box.watchPods(ctx, changes) }()
	ticker := time.NewTicker(reportInterval)
	defer ticker.Stop()

	var pod object
	var boxNode, reported string
	for began := time.Now(); ; {
		select {
		case err := <-ended:
			return cmp.Or(context.Cause(ctx), err)
		case c := <-changes:
			switch o := c.Object; {
			case o.Metadata.Name == t.pod && c.Type == "DELETED":
				return t.cannotStart("it was deleted")
			case o.Metadata.Name == t.pod:
				pod = o
			case o.Metadata.Name == t.box.name && c.Type != "DELETED" && !o.ended():
				boxNode = o.Spec.NodeName
			}
			if node := cmp.Or(pod.Spec.NodeName, pinned); pod.runs() {
				return nil
			} else if reason := pod.failure(); reason != "" {
				return t.cannotStart(reason)
			} else if boxNode != "" && node != "" && node != boxNode {
				return boxIsOn(boxNode)
			}
		case <-ticker.C:
			reason, stuck := t.delay(ctx, pod)
			if waited := time.Since(began); waited >= startTimeout || stuck && waited >= stuckTimeout {
				return t.cannotStart(reason)
			} else if reason != reported {
				t.warn("waiting for the Pod %s: %s", t.pod, reason)
				reported = reason
			}
		}
	}
}

func (t *Task) cannotStart(reason string) error {
	return fault.Errorf("the Pod for its files cannot start in %s: %s", t.box.Target(), text.Clean(reason))
}

type change struct {
	Type   string
	Object object
}

// watchPods sends the box's Pods, and then each change to them, until it fails.
func (b *Box) watchPods(ctx context.Context, changes chan<- change) error {
	for {
		cmd, stderr := b.kubectl.command(ctx, "get", "pods", selector(b.name), "--watch", "--output-watch-events", "--output=json")
		out, err := cmd.StdoutPipe()
		if err == nil {
			err = cmd.Start()
		}
		if err != nil {
			return err
		}
		for stream := json.NewDecoder(out); ; {
			var c change
			if stream.Decode(&c) != nil {
				break
			}
			select {
			case changes <- c:
			case <-ctx.Done():
			}
		}
		_ = out.Close()
		if err := cmd.Wait(); err != nil {
			return stderr.failure(err)
		}
		// A server or a proxy may end a watch at any time.
		if !wait.For(ctx, time.Second) {
			return errors.New("the wait was cancelled")
		}
	}
}

func (o object) runs() bool {
	for _, c := range o.Status.ContainerStatuses {
		if c.State.Running == nil {
			return false
		}
	}
	return o.Status.Phase == "Running"
}

// failure says why a Pod will never run, or is "".
func (o object) failure() string {
	for _, c := range o.Status.ContainerStatuses {
		if s := c.State.Waiting; s != nil && slices.Contains(hopeless, s.Reason) {
			return s.Reason + ": " + s.Message
		} else if s := c.State.Terminated; s != nil {
			return strings.TrimSuffix("its container ended: "+s.Reason+": "+s.Message, ": ")
		}
	}
	if o.ended() {
		return cmp.Or(o.Status.Message, o.Status.Reason, "it has ended")
	}
	return ""
}

// delay says what a Pod is waiting for, and whether that is trouble.
func (t *Task) delay(ctx context.Context, pod object) (reason string, stuck bool) {
	reason, stuck = "no scheduler has placed it", true
	if pod.Spec.NodeName != "" {
		reason = fmt.Sprintf("the node %s has not started it", pod.Spec.NodeName)
	}
	for _, c := range pod.Status.Conditions {
		if c.Type == "PodScheduled" && c.Status == "False" {
			reason = c.Message
		}
	}
	// Only events tell of a volume that cannot be mounted. Without them the reason above remains.
	var events struct {
		Items []struct{ Type, Reason, Message string }
	}
	_ = t.box.kubectl.read(ctx, &events, "get", "events", "--field-selector=involvedObject.name="+t.pod, "--sort-by=.metadata.creationTimestamp")
	for _, e := range events.Items {
		if slices.Contains([]string{"Pulling", "TriggeredScaleUp", "Nominated"}, e.Reason) {
			reason, stuck = e.Message, false
		} else if e.Type == "Warning" && e.Reason != "FailedScheduling" {
			reason = e.Message
		}
	}
	return text.Clean(reason), stuck
}
