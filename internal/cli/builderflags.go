package cli

import (
	"cmp"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"boxbuild/build"
)

var progressModes = []string{"auto", "tty", "plain", "quiet"}

// builderFlags say which BuildKit builds, with buildctl's names, and how its work is shown.
type builderFlags struct {
	builder  build.Builder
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

func (f *builderFlags) newClient(a *app, offline bool) *build.Client {
	return build.New(build.Options{Offline: offline, Builder: f.builder, Notify: a.note, Progress: a.stderr, ProgressMode: f.progress})
}
