package cli

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"boxbuild/build"
	"boxbuild/internal/box/hostenv"
	"boxbuild/internal/export"
	"boxbuild/internal/fetch/sources"
	"boxbuild/internal/files"
	"boxbuild/internal/settings"
	"boxbuild/runtime"
)

type kubernetesOptions struct {
	image   imageFlags
	box     boxFlags
	pod     runtime.PodOptions
	storage memoryValue
	output  string
}

func newKubernetesCommand(a *app) *cobra.Command {
	var o kubernetesOptions
	cmd := &cobra.Command{
		Use:   "kubernetes [flags] [--] [COMMAND...]",
		Short: "Write the box as a Pod, with its claims and a NetworkPolicy",
		Long: `Print the box as a Pod that the restricted Pod Security level admits, with its
services as sidecars, claims for its workspace and state, and a NetworkPolicy.
It needs Kubernetes 1.29 or later.

The image is the one that 'boxbuild image --push' sent to the project's registry,
or --image, by its digest. Keys are references to a Secret that you make.

The Pod runs COMMAND once, or without one waits for 'kubectl exec'. Its workspace
starts empty. Flags end at the first word of COMMAND.`,
		Example: `  boxbuild image --push && boxbuild export kubernetes | kubectl apply -f -
  boxbuild export kubernetes -o box.yaml -e GITHUB_TOKEN --storage 50g
  boxbuild export kubernetes --image registry.example.com/box:1 --name nightly pytest -q`,
		DisableFlagsInUseLine: true,
		ValidArgsFunction:     cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			if cmd.Flags().Changed("storage") && o.storage == 0 {
				return usagef("--storage cannot be 0: write a size such as 20g")
			}
			o.pod.Command, o.pod.Storage = args, int64(o.storage)
			return o.run(cmd.Context(), a)
		},
	}
	flags := cmd.Flags()
	flags.SetInterspersed(false)
	flags.StringVarP(&o.output, "output", "o", "", "write to `FILE`, and not to stdout")
	flags.StringVar(&o.pod.Name, "name", "", "the Pod's `NAME`, which starts the other objects' (default box-FOLDER)")
	flags.StringVar(&o.pod.Secret, "secret", "", "the `NAME` of the Secret with the keys (default: the Pod's, with -keys)")
	flags.StringVar(&o.pod.PullSecret, "pull-secret", "", "the `NAME` of the Secret with the registry's login")
	flags.Var(&o.storage, "storage", "the size of each claim, by default 10g")
	flags.StringVar(&o.pod.StorageClass, "storage-class", "", "the claims' `CLASS` (default: the cluster's)")
	addExportFlags(cmd, &o.box, "the Secret")
	o.image.add(cmd)
	flags.Lookup("image").Usage = "use the pushed image `REF` ($BOXBUILD_IMAGE)"
	flags.Lookup("user").Usage = "run as `UID[:GID]`, by default 1000 ($" + settings.ByKey("user").Variable + ")"
	flags.Lookup("runtime").Usage = "the `NAME` of the cluster's RuntimeClass, such as gvisor ($" + settings.ByKey("runtime").Variable + ")"
	// Nothing is built or taken from this machine.
	for name := range strings.FieldsSeq("addr builder-image progress tlsdir tlscacert tlscert tlskey tlsservername offline fallback build-arg join ssh-agent writable-git") {
		_ = flags.MarkHidden(name)
	}
	return cmd
}

func (o *kubernetesOptions) run(ctx context.Context, a *app) error {
	if err := o.describe(ctx, a); err != nil {
		return err
	}
	manifests, err := runtime.ExportKubernetes(ctx, o.pod)
	if errors.Is(err, runtime.ErrInvalid) {
		return usageError{err}
	} else if err != nil {
		return err
	}
	report := reportLines(manifests.Report, o.image.opened)
	document := fmt.Appendf(nil, "# Written by 'boxbuild export kubernetes'.\n# %s\n%s", strings.Join(report, "\n# "), manifests.YAML)
	if o.output == "" || o.output == "-" {
		_, err = a.stdout.Write(document)
	} else {
		err = files.Write(o.output, document, 0o644)
	}
	if err != nil {
		return fmt.Errorf("cannot write the manifests: %w", err)
	}
	a.note(strings.Join(report, "\n"))
	return nil
}

// describe fills in o.pod. It takes none of this machine's settings into the box.
func (o *kubernetesOptions) describe(ctx context.Context, a *app) error {
	if o.image.offline {
		return usagef("--offline cannot work here, since the image's digest comes from its registry")
	}
	p, err := o.image.project(ctx, a)
	if err != nil {
		return err
	}
	if o.pod.Secrets, err = o.box.takeSecrets(); err != nil {
		return err
	}
	if o.pod.Spec, err = p.Settings(o.box.overrides()); err != nil {
		return err
	}
	if o.pod.Spec.Env, err = hostenv.ParseAssignments(o.box.Host.Env); err != nil {
		return usageError{err}
	}
	if o.pod.Name == "" {
		// With no file, that is the current folder.
		o.pod.Name = export.PodName(filepath.Base(files.RealPath(filepath.Dir(p.Path()))))
	}
	choice, err := o.image.choice()
	if err != nil {
		return err
	}
	o.pod.Architecture = strings.TrimPrefix(string(choice.Platform), "linux/")
	found, err := sources.Find()
	if err != nil {
		return err
	}
	o.pod.Transport = found.Client().HTTP().Transport
	if o.image.image != "" {
		o.pod.Spec.Image = o.image.image
		return nil
	}
	box, err := o.image.box(ctx, a)
	if err != nil {
		return err
	}
	o.pod.Spec.Image, err = o.image.client(a).Pushed(ctx, box)
	if !errors.Is(err, build.ErrNoRegistry) {
		return err
	}
	const byName = "push it with 'boxbuild image --push --tag REF', and pass --image REF"
	if p.Registry() != "" {
		return usagef("with these flags or variables the box is not the one that the team pushes; drop them, or %s", byName)
	}
	return usagef("a cluster pulls its image, and this box has no registry; set registry under [image] in boxbuild.toml and run 'boxbuild image --push', or %s", byName)
}
