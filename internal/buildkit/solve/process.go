package solve

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"slices"
	"strings"

	bk "github.com/moby/buildkit/client/llb"
	gateway "github.com/moby/buildkit/frontend/gateway/client"
	"github.com/moby/buildkit/session"
	"github.com/moby/buildkit/session/secrets/secretsprovider"

	"boxbuild/internal/box/contract"
	"boxbuild/internal/files"
	"boxbuild/llb"
)

const (
	maxStdout = 64 << 20
	maxStderr = 4 << 10
	// A message of the builder holds at most 16 MiB.
	chunk = 4 << 20
)

// Process is a program that runs in an image's root, with a network. Its result
// is its output, which is never cached.
type Process struct {
	Name  string
	Image *llb.Image
	Args  []string
	// Tools are served at /in, and Files are written to /work.
	Tools []llb.File
	Files map[string][]byte
	// Env and Certificates are passed as secrets.
	Env          map[string]string
	Certificates []byte
}

// Output is what a Process wrote.
type Output struct {
	Stdout, Stderr []byte
	Failed         bool
}

// Run builds as much of the process's image as it needs, and runs it. Of the
// request it uses the builder, the supply and the progress.
func Run(ctx context.Context, r Request, p Process) (out Output, err error) {
	secrets := map[string][]byte{"/certificates": p.Certificates}
	image := *p.Image
	image.Inputs = append(slices.Clone(image.Inputs), llb.Input{Name: "tools", Files: p.Tools})
	work := bk.Mkdir("/out", 0o755)
	for _, name := range slices.Sorted(maps.Keys(p.Files)) {
		work = work.Mkfile(name, 0o644, p.Files[name])
	}
	options := []bk.RunOption{
		bk.Args(append([]string{"sh", "-c", `"$@" >out/stdout 2>out/stderr; echo $? >/work/out/code`, "sh", contract.Entrypoint}, p.Args...)),
		bk.WithCustomName(p.Name), bk.Dir("/work"), bk.Platform(image.Config.Platform),
		// Two runs with equal arguments may have other secrets, and must not be merged.
		bk.AddEnv("BOXBUILD_RUN", rand.Text()),
		bk.AddMount("/in", bk.Local("tools", bk.SharedKeyHint(p.Name), bk.WithCustomName("inputs: tools")), bk.Readonly),
		bk.AddMount("/cache", bk.Scratch(), bk.AsPersistentCacheDir("boxbuild-resolvers", bk.CacheMountShared)),
		bk.AddSecret(contract.HostCertificates, bk.SecretID("/certificates")),
	}
	for _, variable := range image.Config.Config.Env {
		key, value, _ := strings.Cut(variable, "=")
		options = append(options, bk.AddEnv(key, value))
	}
	for key, value := range p.Env {
		secrets[key], options = []byte(value), append(options, bk.AddSecret(key, bk.SecretAsEnv(true)))
	}
	image.State = image.State.Run(options...).AddMount("/work", bk.Scratch().File(work))

	r.Targets, r.session = []Target{{Image: &image}}, []session.Attachable{secretsprovider.FromMap(secrets)}
	r.read = func(ctx context.Context, ref gateway.Reference) error {
		code, err := readEnd(ctx, ref, "code", maxStderr)
		out.Failed = string(code) != "0\n"
		if err == nil && out.Failed {
			out.Stderr, err = readEnd(ctx, ref, "stderr", maxStderr)
		} else if err == nil {
			out.Stdout, err = readEnd(ctx, ref, "stdout", maxStdout+1)
			if len(out.Stdout) > maxStdout {
				err = fmt.Errorf("the output of %s is %w", p.Name, files.TooLarge(maxStdout))
			}
		}
		return err
	}
	_, err = r.solveWithRetries(ctx, r.Progress.observe)
	return out, err
}

// readEnd returns at most the last limit bytes of an output.
func readEnd(ctx context.Context, ref gateway.Reference, name string, limit int) (data []byte, err error) {
	stat, err := ref.StatFile(ctx, gateway.StatRequest{Path: "/out/" + name})
	if err != nil {
		return nil, err
	}
	for at := max(0, int(stat.Size)-limit); at < int(stat.Size) && err == nil; at += chunk {
		var part []byte
		part, err = ref.ReadFile(ctx, gateway.ReadRequest{Filename: "/out/" + name, Range: &gateway.FileRange{Offset: at, Length: chunk}})
		data = append(data, part...)
	}
	return data, err
}
