package llb

import (
	"embed"
	"fmt"
	"strconv"
	"strings"
	"time"

	bk "github.com/moby/buildkit/client/llb"
	"github.com/opencontainers/go-digest"

	"boxbuild/internal/box/contract"
)

//go:embed steps/*.sh steps/*.py steps/*.cfg steps/*.c steps/*.h
var stepFiles embed.FS

var epoch = time.Unix(contract.Epoch, 0).UTC()

const (
	inDir      = "/.build/in"
	outDir     = "/.build/out"
	systemPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
)

// step is one run of a script from steps/.
type step struct {
	// name is the vertex's name.
	name string
	// scripts are the script to run, then the other files of steps/ that it uses.
	scripts []string
	args    []string
	// shell runs the script in place of the root's /bin/sh.
	shell []string
	// input names the local source that serves files.
	input string
	files []File
	more  []bk.RunOption
}

// run is the only place that makes an exec vertex, so what it sets holds for all.
func (g *graph) run(root bk.State, s step) bk.ExecState {
	if s.shell == nil {
		s.shell = []string{"/bin/sh"}
	}
	options := []bk.RunOption{
		bk.Args(append(append(s.shell, "/.build/step/"+s.scripts[0]), s.args...)),
		bk.WithCustomName(s.name),
		bk.Network(bk.NetModeNone),
		bk.Platform(g.platform),
		bk.AddEnv("PATH", systemPath),
		bk.AddEnv("LC_ALL", "C.UTF-8"),
		bk.AddEnv("SOURCE_DATE_EPOCH", strconv.FormatInt(epoch.Unix(), 10)),
		bk.AddEnv("PYTHONHASHSEED", "0"),
		bk.AddEnv("PYTHONDONTWRITEBYTECODE", "1"),
		bk.AddMount("/.build/step", g.scripts(s), bk.Readonly),
		bk.AddMount("/.build/tmp", bk.Scratch(), bk.Tmpfs()),
	}
	if len(s.files) > 0 {
		options = append(options, bk.AddMount(inDir, g.input(s.input, s.files), bk.Readonly))
	}
	return root.Run(append(options, s.more...)...)
}

// runToScratch runs a step that writes to an empty mount, and returns that mount.
func (g *graph) runToScratch(root bk.State, s step) bk.State {
	return g.run(root, s).AddMount(outDir, bk.Scratch())
}

// layer records the next layer of the image, for its history.
func (g *graph) layer(description string, state bk.State) bk.State {
	g.layers = append(g.layers, description)
	return state
}

// scripts holds only the files that a step uses, so that editing one script
// redoes no other step.
func (g *graph) scripts(s step) bk.State {
	action := bk.Mkfile("SHA256SUMS", 0o644, checksums(s.files), bk.WithCreatedTime(epoch))
	for _, name := range append([]string{"lib.sh"}, s.scripts...) {
		action = action.Mkfile(name, 0o644, g.script(name), bk.WithCreatedTime(epoch))
	}
	return bk.Scratch().File(action, bk.WithCustomName(s.name+" (script and hashes)"), bk.Platform(g.platform))
}

func (g *graph) script(name string) []byte {
	content, err := stepFiles.ReadFile("steps/" + name)
	if err != nil {
		g.failf("%w", err)
	}
	return content
}

func checksums(files []File) []byte {
	var sums []byte
	for _, file := range files {
		if file.SHA256 != "" {
			sums = fmt.Appendf(sums, "%s  %s\n", file.SHA256, file.Name)
		}
	}
	return sums
}

func digestOf(files []File) string {
	var names strings.Builder
	for _, file := range files {
		names.WriteString(file.Name + "\n")
	}
	return digest.FromString(names.String()).Encoded()
}
