package kube

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"boxbuild/internal/text"
	"boxbuild/internal/wait"
)

// BoxTimeout is how long it is worth waiting for a box whose image is on its node.
const BoxTimeout = stuckTimeout

// AwaitBox waits until a box's container has started, and fails if it never will. If the box may
// still start, but needs the user or is not there by the deadline, that is only a warning.
func (k Kubectl) AwaitBox(ctx context.Context, name string, deadline time.Time, warn func(format string, args ...any)) error {
	for {
		var pod object
		if err := k.read(ctx, &pod, "get", "pod", name, "--ignore-not-found"); err != nil {
			return fmt.Errorf("%s was sent, but its Pod cannot be read: %w", name, err)
		} else if pod.Status.Phase != "Pending" {
			return pod.failedStep()
		}
		reason := pod.obstacle()
		if reason != "" || time.Now().After(deadline) {
			warn("the box %s has not started yet: %s", name, text.Clean(cmp.Or(reason,
				fmt.Sprintf("see 'kubectl describe pod %s' and 'kubectl logs %[1]s-gateway'", name))))
			return nil
		}
		if !wait.For(ctx, time.Second) {
			return context.Cause(ctx)
		}
	}
}

// obstacle says what holds a Pod for longer than anyone should wait, or is "".
func (o object) obstacle() string {
	for _, c := range o.Status.Conditions {
		if c.Type == "PodScheduled" && c.Status == "False" {
			return c.Message
		}
	}
	for _, c := range slices.Concat(o.Status.InitContainerStatuses, o.Status.ContainerStatuses) {
		if s := c.State.Waiting; s != nil && slices.Contains(hopeless, s.Reason) {
			return s.Reason + ": " + s.Message
		}
	}
	return ""
}

// failedStep returns the reason why a Pod failed before its box had started, if it did.
func (o object) failedStep() error {
	ran := slices.ContainsFunc(o.Status.ContainerStatuses, func(c containerStatus) bool { return c.ContainerID != "" })
	if o.Status.Phase != "Failed" || ran {
		return nil
	}
	reason := cmp.Or(o.Status.Message, "see 'kubectl describe pod "+o.Metadata.Name+"'")
	for _, c := range o.Status.InitContainerStatuses {
		// Only the steps leave a message. A sidecar that was stopped afterwards has none.
		if s := c.State.Terminated; s != nil && s.Message != "" {
			reason = s.Message
		}
	}
	return fmt.Errorf("%s was sent, but its Pod has failed: %s", o.Metadata.Name, text.CleanLines(strings.TrimPrefix(strings.TrimSpace(reason), "boxbuild: ")))
}
