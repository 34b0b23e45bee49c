package cli

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"boxbuild/build"
	"boxbuild/internal/export"
	"boxbuild/internal/fetch/sources"
	"boxbuild/internal/files"
	"boxbuild/internal/settings"
	"boxbuild/project"
	"boxbuild/runtime"
)

// podFlags describe a box in a cluster, for its manifests and for its Secrets alike.
type podFlags struct {
	image   imageFlags
	box     boxFlags
	pod     runtime.PodOptions
	clone   string
	storage memoryValue
}

// secretFlag lets --secret name the Secret, beside what it does for a run. No Secret's name has an "=".
type secretFlag struct {
	pflag.Value
	name *string
}

func (v secretFlag) Set(text string) error {
	if strings.Contains(text, "=") {
		return v.Value.Set(text)
	}
	*v.name = text
	return nil
}

func (o *podFlags) add(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&o.pod.Name, "name", "", "the Pod's `NAME`, which starts the other objects' (default box-FOLDER)")
	flags.StringVar(&o.clone, "clone", "", "name the Pod `NAME`, and have it wait for 'boxbuild work send NAME'")
	flags.StringVar(&o.pod.PullSecret, "pull-secret", "", "the `NAME` of the Secret with the registry's login")
	flags.StringVar(&o.pod.GatewayImage, "gateway-image", "", "the gateway's pushed image `REF` (default: this boxbuild's, beside the box's)")
	flags.Var(&o.storage, "storage", "the size of each claim, by default 10g")
	flags.StringVar(&o.pod.StorageClass, "storage-class", "", "the claims' `CLASS` (default: the cluster's)")
	addAcceptFlag(cmd, &o.pod.Accept, runtime.LossPids, runtime.LossPolicy)
	addExportFlags(cmd, &o.box, "give the box `KEY`, through a Secret: KEY=VALUE, or KEY for this machine's value")
	o.image.add(cmd)
	cmd.MarkFlagsMutuallyExclusive("name", "clone")
	secret := flags.Lookup("secret")
	secret.Value, secret.Usage = secretFlag{secret.Value, &o.pod.Secret}, secret.Usage+"; a bare NAME names the Secret (default: the Pod's, with -keys)"
	flags.Lookup("image").Usage = "use the pushed image `REF` ($BOXBUILD_IMAGE)"
	flags.Lookup("user").Usage = "run as `UID[:GID]`, by default 1000 ($" + settings.ByKey("user").Variable + ")"
	flags.Lookup("runtime").Usage = "the `NAME` of the cluster's RuntimeClass, such as gvisor ($" + settings.ByKey("runtime").Variable + ")"
	// Nothing is built, and nothing of this machine is mounted.
	for name := range strings.FieldsSeq("addr builder-image progress tlsdir tlscacert tlscert tlskey tlsservername offline fallback build-arg join ssh-agent writable-git expendable") {
		_ = flags.MarkHidden(name)
	}
}

// describe fills in o.pod.
func (o *podFlags) describe(cmd *cobra.Command, a *app) error {
	ctx := cmd.Context()
	switch {
	case o.image.offline:
		return usagef("--offline cannot work here, since the image's digest comes from its registry")
	case cmd.Flags().Changed("storage") && o.storage == 0:
		return usagef("--storage cannot be 0: write a size such as 20g")
	case cmd.Flags().Changed("clone") && o.clone == "":
		return usagef("--clone needs a name")
	}
	p, err := o.image.project(ctx, a)
	if err != nil {
		return err
	}
	// A folder that cannot be a workspace, such as the home folder, is never sent either.
	_, noWorkspace := p.Workspace()
	if o.pod.Spec, err = p.Spec(ctx, project.SpecOptions{Overrides: o.box.overrides(), Clone: true, NoFolders: noWorkspace != nil}); err != nil {
		return err
	}
	// With no file, that is the current folder.
	folder := filepath.Base(files.RealPath(filepath.Dir(p.Path())))
	o.pod.Name, o.pod.Clone = cmp.Or(o.clone, o.pod.Name, export.PodName(folder)), o.clone != ""
	o.pod.Secrets, o.pod.Storage, o.pod.FindGateway = o.box.bareVariables(), int64(o.storage), o.image.client(a).PushedGateway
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
	o.pod.Spec.Image, err = o.pushedImage(ctx, a, p)
	return err
}

func (o *podFlags) pushedImage(ctx context.Context, a *app, p *project.Project) (string, error) {
	if o.image.image != "" {
		return o.image.image, nil
	}
	box, err := o.image.box(ctx, a)
	if err != nil {
		return "", err
	}
	ref, err := o.image.client(a).Pushed(ctx, box)
	if !errors.Is(err, build.ErrNoRegistry) {
		return ref, err
	}
	const byName = "push it with 'boxbuild image --push --tag REF', and pass --image REF"
	if p.Registry() != "" {
		return "", usagef("with these flags or variables the box is not the one that the team pushes; drop them, or %s", byName)
	}
	return "", usagef("a cluster pulls its image, and this box has no registry; set registry under [image] in boxbuild.toml and run 'boxbuild image --push', or %s", byName)
}

func invalidAsUsage(err error) error {
	if errors.Is(err, runtime.ErrInvalid) {
		return usageError{err}
	}
	return err
}
