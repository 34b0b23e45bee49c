package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"boxbuild/internal/box/terminal"
	"boxbuild/internal/files"
	"boxbuild/runtime"
)

func newKubernetesCommand(a *app) *cobra.Command {
	var o podFlags
	var output string
	cmd := &cobra.Command{
		Use:   "kubernetes [flags] [--] [COMMAND...]",
		Short: "Write the box and its gateway as Pods, with their claims and policies",
		Long: `Print the box as a Pod that the restricted Pod Security level admits, with its
services as sidecars and claims for its workspace and state. Its gateway is a
second Pod, and a NetworkPolicy lets the box reach nothing else. The box does not
start where that is not enforced. It needs Kubernetes 1.29 or later.

The images are those that 'boxbuild image --push' sent to the project's registry,
by their digests. No key and no value of -e is written: 'boxbuild export secret'
gives the cluster those.

The Pod runs COMMAND once, or without one waits for 'kubectl exec'. With --clone
it first waits for 'boxbuild work send', and runs the setup steps. Flags end at
the first word of COMMAND.`,
		Example: `  boxbuild export kubernetes --clone fix opencode run 'fix the tests' | kubectl apply -f -
  boxbuild export kubernetes -o box.yaml -e DATABASE_URL --storage 50g
  boxbuild export kubernetes --image registry.example.com/box:1 --name nightly pytest -q`,
		DisableFlagsInUseLine: true,
		ValidArgsFunction:     cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			o.pod.Command = args
			if err := o.describe(cmd, a); err != nil {
				return err
			}
			return writeManifests(cmd.Context(), a, o.pod, output)
		},
	}
	cmd.Flags().SetInterspersed(false)
	cmd.Flags().StringVarP(&output, "output", "o", "", "write to `FILE`, and not to stdout")
	o.add(cmd)
	return cmd
}

func writeManifests(ctx context.Context, a *app, pod runtime.PodOptions, output string) error {
	manifests, err := runtime.ExportKubernetes(ctx, pod)
	if err != nil {
		return invalidAsUsage(err)
	}
	report := reportLines(manifests.Report)
	document := fmt.Appendf(nil, "# Written by 'boxbuild export kubernetes'.\n# %s\n%s", strings.Join(report, "\n# "), manifests.YAML)
	if output == "" || output == "-" {
		_, err = a.stdout.Write(document)
	} else {
		err = files.Write(output, document, 0o644)
	}
	if err != nil {
		return fmt.Errorf("cannot write the manifests: %w", err)
	}
	a.note(strings.Join(report, "\n"))
	return nil
}

func newSecretCommand(a *app) *cobra.Command {
	var o podFlags
	cmd := &cobra.Command{
		Use:   "secret [flags]",
		Short: "Print the Secrets of a box in Kubernetes, for kubectl",
		Long: `Print the Secrets for the box that 'boxbuild export kubernetes' writes with the
same flags. They hold only what it needs, as 'boxbuild run' finds it in the
environment and ./.env. One is for the gateway, with the provider's key, the
secrets and the registries' logins. The other has the values of -e and of env files.

Pipe the output to kubectl. It is not printed on a terminal.`,
		Example:               `  boxbuild export secret --name fix | kubectl apply -f -`,
		DisableFlagsInUseLine: true,
		Args:                  cobra.NoArgs,
		ValidArgsFunction:     cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if terminal.Is(a.stdout) {
				return usagef("the output has your keys; pipe it to 'kubectl apply -f -'")
			}
			if err := o.describe(cmd, a); err != nil {
				return err
			}
			secrets, err := runtime.ExportSecrets(cmd.Context(), o.pod)
			if err != nil {
				return invalidAsUsage(err)
			}
			_, err = a.stdout.Write(secrets)
			return err
		},
	}
	o.add(cmd)
	return cmd
}
