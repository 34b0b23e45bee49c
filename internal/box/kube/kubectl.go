// Package kube reaches an exported box through the user's own kubectl, so that their login works as it does there.
// It needs no more than the role "edit" in the box's namespace.
package kube

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"boxbuild/internal/box/hostenv"
	"boxbuild/internal/fault"
	"boxbuild/internal/text"
)

// requestTimeout leaves time for a login in a browser.
const requestTimeout = time.Minute

// A Target is a namespace of a cluster. An empty field stands for kubectl's default.
type Target struct {
	Context   string `json:"context"`
	Namespace string `json:"namespace"`
}

func (t Target) String() string {
	where := "the namespace " + cmp.Or(t.Namespace, "default")
	if t.Context == "" {
		return where
	}
	return where + " of the context " + t.Context
}

// Kubectl runs kubectl on a target.
type Kubectl struct {
	Target
	program string
	env     []string
}

// Find finds a kubectl that no box on the workspace can have written.
func Find(workspace string, target Target) (Kubectl, error) {
	writable := hostenv.BoxCanWrite(workspace)
	program := hostenv.FindProgram("kubectl", writable)
	if program == "" {
		return Kubectl{}, fault.Invalid("a clone in a cluster needs kubectl; install it in PATH, outside the repository and the current folder")
	}
	// kubectl looks for a login's plugin in PATH.
	return Kubectl{target, program, append(os.Environ(), "PATH="+hostenv.PathWithout(writable))}, nil
}

// Resolve fills in the target's context, and its namespace if that has one. It returns the address
// of the API server, which is "" for a Pod's own cluster. It contacts no cluster.
func (k *Kubectl) Resolve(ctx context.Context) (server string, err error) {
	var config struct {
		Contexts []struct {
			Name    string
			Context struct{ Namespace string }
		}
		Clusters []struct{ Cluster struct{ Server string } }
	}
	err = k.read(ctx, &config, "config", "view", "--minify")
	switch {
	case err == nil && len(config.Contexts) > 0 && len(config.Clusters) > 0:
		k.Context, k.Namespace = config.Contexts[0].Name, cmp.Or(k.Namespace, config.Contexts[0].Context.Namespace)
		return config.Clusters[0].Cluster.Server, nil
	case ctx.Err() != nil:
		return "", context.Cause(ctx)
	case k.Context == "" && os.Getenv("KUBERNETES_SERVICE_HOST") != "":
		return "", nil
	}
	return "", fault.Invalid("kubectl has no cluster to use; check KUBECONFIG and 'kubectl config get-contexts' (%v)", err)
}

func (k Kubectl) command(ctx context.Context, args ...string) (*exec.Cmd, *diagnostics) {
	var flags []string
	if k.Context != "" {
		flags = append(flags, "--context="+k.Context)
	}
	if k.Namespace != "" {
		flags = append(flags, "--namespace="+k.Namespace)
	}
	cmd, stderr := exec.CommandContext(ctx, k.program, slices.Concat(args[:1], flags, args[1:])...), &diagnostics{}
	// A login's plugin may outlive kubectl, and hold its streams.
	cmd.Env, cmd.Stderr, cmd.WaitDelay = k.env, stderr, time.Second
	return cmd, stderr
}

// run makes one request. prepare, if not nil, adjusts the command.
func (k Kubectl) run(ctx context.Context, prepare func(*exec.Cmd), args ...string) ([]byte, error) {
	limited, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	cmd, stderr := k.command(limited, args...)
	if prepare != nil {
		prepare(cmd)
	}
	out, err := cmd.Output()
	switch {
	case err == nil, errors.Is(err, exec.ErrWaitDelay):
		return out, nil
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case limited.Err() != nil:
		return nil, fault.Of(fault.ErrUnavailable, "kubectl got no answer within %s; check the connection and your login with 'kubectl get pods' (%s)", requestTimeout, stderr.or(err))
	}
	return nil, stderr.failure(err)
}

// read decodes what a command prints. It leaves into alone if that is nothing.
func (k Kubectl) read(ctx context.Context, into any, args ...string) error {
	out, err := k.run(ctx, nil, append(args, "--output=json")...)
	if err != nil || len(bytes.TrimSpace(out)) == 0 {
		return err
	} else if err := json.Unmarshal(out, into); err != nil {
		return fmt.Errorf("%s printed no JSON: %w", k.program, err)
	}
	return nil
}

// diagnostics keeps the end of kubectl's stderr, where its error is.
type diagnostics struct{ text.Tail }

var logLine = text.Regexp(`(?m)^[EWI]\d{4} \d\d:.*\n`)

// or returns kubectl's words without its log, or err's if there are none.
func (d *diagnostics) or(err error) string {
	const limit = 2000
	words := d.Last(limit)
	if found := logLine().FindStringIndex(words); found != nil {
		// The first line may be the rest of a longer one.
		words = logLine().ReplaceAllString(words[found[0]:], "")
	}
	return text.Clean(cmp.Or(strings.Join(strings.Fields(words), " "), fmt.Sprint(err)))
}

var noConnection = text.Regexp(`(?i)unable to connect to the server|the connection to the server .* was refused`)

func (d *diagnostics) failure(err error) error {
	words := d.or(err)
	if noConnection().MatchString(words) {
		return fault.Of(fault.ErrUnavailable, "kubectl: %s", words)
	}
	return errors.New("kubectl: " + words)
}
