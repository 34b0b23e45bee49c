package llb

import (
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/containerd/platforms"
	bk "github.com/moby/buildkit/client/llb"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"boxbuild/internal/box/contract"
	"boxbuild/internal/publicroots"
	"boxbuild/pins"
)

// gatewayRoots is where Go looks first for root certificates.
const gatewayRoots = "/etc/ssl/certs/ca-certificates.crt"

// Gateway returns the recipe for the gateway's image. Its one input is boxbuild's static
// binary for the platform, which has this SHA-256. It runs no step, so any builder
// makes it for any platform. Own lists all of its one layer, in order, with the folders.
func Gateway(platform pins.Platform, sha256 string) (*Image, error) {
	parsed, err := platforms.Parse(string(platform))
	if err != nil {
		return nil, fmt.Errorf("the gateway: %w", err)
	}
	g := &graph{box: pins.Box{Name: "gateway"}, platform: ocispec.Platform{OS: parsed.OS, Architecture: parsed.Architecture}}
	program := g.file("boxbuild", sha256, "bin")
	if g.err != nil {
		return nil, fmt.Errorf("the gateway: %w", g.err)
	}

	own := withFolders(
		Own{Path: contract.GatewayProgram, Mode: 0o755},
		Own{Path: gatewayRoots, Mode: 0o644, Data: publicroots.PEM()},
		Own{Path: contract.GatewayConfig, Mode: fs.ModeDir | 0o755},
		// runc gives a tmpfs the mode of the folder under it.
		Own{Path: contract.GatewayKeys, Mode: fs.ModeDir | fs.ModeSticky | 0o777},
		Own{Path: contract.GatewayState, Mode: fs.ModeDir | fs.ModeSticky | 0o777},
	)
	tree := bk.Copy(g.input("gateway", []File{program}), program.Name, contract.GatewayProgram, bk.ChmodOpt{Mode: 0o755})
	for _, file := range own {
		switch {
		case file.Mode&fs.ModeSticky != 0:
			// Mkdir drops the sticky bit.
			empty := bk.Scratch().File(bk.Mkdir("empty", 0o755), bk.WithCustomName("gateway: make a folder"), bk.Platform(g.platform))
			tree = tree.Copy(empty, "empty", file.Path, bk.ChmodOpt{Mode: 0o1000 | file.Mode.Perm()})
		case file.Mode.IsDir():
			tree = tree.Mkdir(file.Path, file.Mode.Perm())
		case file.Data != nil:
			tree = tree.Mkfile(file.Path, file.Mode, file.Data)
		}
	}
	gathered := bk.Scratch().File(tree, bk.WithCustomName("gateway: gather the files"), bk.Platform(g.platform))
	// Only a copy sets a folder's time after it has filled the folder.
	dated := bk.Copy(gathered, "/", "/", &bk.CopyInfo{CopyDirContentsOnly: true}, bk.WithCreatedTime(epoch))

	created := epoch
	return &Image{
		State:  bk.Scratch().File(dated, bk.WithCustomName("gateway: give the files one time"), bk.Platform(g.platform)),
		Inputs: g.inputs,
		Own:    own,
		Config: ocispec.Image{
			Created:  &created,
			Platform: g.platform,
			RootFS:   ocispec.RootFS{Type: "layers"},
			History:  []ocispec.History{{Created: &created, CreatedBy: contract.LayerPrefix + "gateway"}},
			Config: ocispec.ImageConfig{
				User:       contract.User,
				Entrypoint: []string{contract.GatewayProgram},
				Cmd:        []string{contract.GatewayVerb},
				Labels:     map[string]string{contract.LabelGateway: sha256},
			},
		},
	}, nil
}

// withFolders adds the folders above the files, and sorts all by path.
func withFolders(files ...Own) []Own {
	for _, file := range files {
		for dir := path.Dir(file.Path); dir != "/"; dir = path.Dir(dir) {
			files = append(files, Own{Path: dir, Mode: fs.ModeDir | 0o755})
		}
	}
	slices.SortStableFunc(files, func(a, b Own) int { return strings.Compare(a.Path, b.Path) })
	return slices.CompactFunc(files, func(a, b Own) bool { return a.Path == b.Path })
}
