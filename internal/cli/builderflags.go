package cli

import (
	"cmp"
	"context"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"boxbuild/internal/build"
	"boxbuild/internal/builder"
	"boxbuild/internal/solve"
)

var progressModes = []string{"auto", "tty", "plain", "quiet"}

// builderFlags say which BuildKit builds, with buildctl's names, and how its work is shown.
type builderFlags struct {
	builder  builder.Options
	progress string
}

func (f *builderFlags) add(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.builder.Addr, "addr", "", "buildkitd's `ADDRESS` (default: $BUILDKIT_HOST, else one is found or started)")
	flags.StringVar(&f.builder.TLS.ServerName, "tlsservername", "", "the `NAME` in buildkitd's certificate")
	flags.StringVar(&f.builder.TLS.CACert, "tlscacert", "", "the CA certificate `FILE` that vouches for buildkitd")
	flags.StringVar(&f.builder.TLS.Cert, "tlscert", "", "the client certificate `FILE` for buildkitd")
	flags.StringVar(&f.builder.TLS.Key, "tlskey", "", "the client key `FILE` for buildkitd")
	flags.StringVar(&f.builder.TLS.Dir, "tlsdir", "", "a `DIR` with ca.pem, cert.pem and key.pem for buildkitd")
	flags.StringVar(&f.builder.Image, "builder-image", os.Getenv("BOXBUILD_BUILDER_IMAGE"),
		"the BuildKit image `REF` to start when there is no builder ($BOXBUILD_BUILDER_IMAGE)")
	flags.StringVar(&f.progress, "progress", cmp.Or(os.Getenv("BOXBUILD_PROGRESS"), "auto"),
		"how a build is shown: "+strings.Join(progressModes, ", ")+" ($BOXBUILD_PROGRESS)")
	completeWith(cmd, "progress", progressModes...)
}

func (f *builderFlags) buildOptions(a *app) (build.Options, error) {
	if !slices.Contains(progressModes, f.progress) {
		return build.Options{}, usagef("--progress %q: use one of %s", f.progress, strings.Join(progressModes, ", "))
	}
	return build.Options{
		Connect: func(ctx context.Context) (*builder.Builder, error) {
			options := f.builder
			options.Engine, options.Notify = a.engine, a.note
			b, err := builder.Connect(ctx, options)
			if err == nil && f.progress != "quiet" {
				a.notef("building with %s", b.Name)
			}
			return b, err
		},
		Display: func() (*solve.Progress, error) { return solve.NewProgress(a.stderr, f.progress) },
	}, nil
}
