package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/moby/moby/client"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"boxbuild/internal/lock/lockfile"
	"boxbuild/internal/testbox"
	"boxbuild/internal/testbox/daemons"
	"boxbuild/runtime"
)

// The Go locks have their test in pins, the gateway's log in its package, and .setup-pkgs in testdata/setup.
// The boxes get --image, since the mirror may have dropped the .debs of the samples' locks.
func TestWhatTheReleaseStoredOpensWhole(t *testing.T) {
	t.Parallel()
	u := newUpgrader(t)
	// The order matters: the first ones compare what the later ones change.
	t.Run("files, locks and approvals", u.projectsStayLockedAndApproved)
	t.Run("the sandboxes' records and events", u.recordsAreAsTheyWere)
	t.Run("state, private folders and service data", u.runsHaveTheirData)
	t.Run("a clone", u.aCloneHasItsWork)
	t.Run("a Pod's claims", u.aPodKeepsItsClaims)
	t.Run("an editor's volumes", u.anEditorKeepsItsVolumes)
	t.Run("sandboxes", func(t *testing.T) { sandboxesKeepTheirDataGatewayAndServices(t, u.in(t), u.project(t, "shop")) })
}

// in is the same user in a subtest.
func (u *upgrader) in(t *testing.T) *sandboxUser {
	other := *u.sandboxUser
	other.t = t
	return &other
}

func (u *upgrader) projectsStayLockedAndApproved(t *testing.T) {
	for _, name := range []string{"shop", "every-key"} {
		p := u.project(t, name)
		// With an engine, verify-pins would also read the whole image.
		p.env = append(p.env, "DOCKER_HOST=unix://"+filepath.Join(t.TempDir(), "none"))
		stored := p.read("boxbuild.lock")
		lock, err := lockfile.Parse(name, stored)
		require.NoError(t, err)
		assert.Equal(t, stored, string(lockfile.Render(lock)))
		assert.Contains(t, testbox.Run(t, p.command("trust")).Stderr, "approved already")
		// The service's image is in no registry now, which alone leaves the report incomplete.
		assert.Regexp(t, `lock +ok .*\ngraph +ok `, testbox.Run(t, p.command("verify-pins", "--offline")).Stdout)
		assert.Equal(t, stored, p.read("boxbuild.lock"))
	}
	listed := u.project(t, "every-key").must("pins", "list")
	for _, pin := range []string{"tree", "jq", "postgresql", "pre-commit", "prettier", "/etc/team.conf", "/etc/usage.json", "search"} {
		assert.Contains(t, listed, " "+pin+" ")
	}
}

// assertKeeps requires each field of some JSON to be there still, with its value.
func assertKeeps(t *testing.T, was, is any, path string) {
	switch was := was.(type) {
	case map[string]any:
		require.IsType(t, was, is, path)
		for key, value := range was {
			assertKeeps(t, value, is.(map[string]any)[key], path+"."+key)
		}
	case []any:
		require.Len(t, is, len(was), path)
		for i, value := range was {
			assertKeeps(t, value, is.([]any)[i], fmt.Sprint(path, ".", i))
		}
	default:
		assert.Equal(t, was, is, path)
	}
}

func (u *upgrader) recordsAreAsTheyWere(t *testing.T) {
	values := func(text string) (all []any) {
		for decoder := json.NewDecoder(strings.NewReader(text)); decoder.More(); {
			all = append(all, nil)
			require.NoError(t, decoder.Decode(&all[len(all)-1]))
		}
		return all
	}
	assertKeeps(t, values(u.sample("events.jsonl")), values(u.in(t).must("events")), "events")
	assertKeeps(t, values(u.sample("sandboxes.json")), values(u.in(t).must("list", "--json")), "list")
}

// hasKept fails unless each folder has the file that record.sh left there.
const hasKept = `for d; do grep -qx "$d" "$d/kept" || { echo "lost: $d"; exit 1; }; done`

func (u *upgrader) runsHaveTheirData(t *testing.T) {
	p := u.project(t, "shop")
	assert.Contains(t, p.must("logs", "files"), "GET /starts")
	logs, err := filepath.Glob(releaseRoot + "/state/boxbuild/egress-v1/*.jsonl")
	require.NoError(t, err)
	require.Len(t, logs, 1)
	log := u.read(logs[0])

	assert.Equal(t, "rows\nstart\nstart\nstart", p.must("run", "--image", u.image, "sh", "-ec",
		hasKept+"; cat /data/rows .env.local notes/mine; curl -fsS localhost:9000/starts", "sh",
		"/var/lib/box/bin", "/var/lib/box/lib", "/home/box/.local/share/opencode", "/home/box/.local/state", "/home/box/.cache", "/home/box/.cargo", "node_modules"))
	assert.Equal(t, log, u.read(logs[0]))
}

func (u *upgrader) aCloneHasItsWork(t *testing.T) {
	p := u.project(t, "shop")
	// The release's image of the last box is gone, as after a prune.
	p.env = append(p.env, "BOXBUILD_IMAGE="+u.image)
	assert.Regexp(t, `task .* unapplied`, p.must("work", "list"))
	assert.Equal(t, "clone\nstart\nstart\nstart", p.must("run", "--clone", "task", "sh", "-ec", "cat ~/.local/state/kept; curl -fsS localhost:9000/starts"))
	diff := p.must("work", "diff", "task")
	assert.Regexp(t, `(?s)\+edited.*\+committed`, diff)
	assert.NotContains(t, diff, "+applied")
	p.must("work", "apply", "task")
	assert.Equal(t, "applied\ncommitted\nedited\n", p.read("applied")+p.read("committed")+p.read("cart"))
	p.must("work", "discard", "task")
}

// claims describes the claims of some manifests, and where the box and its service mount them.
func claims(t *testing.T, manifests string) (all []string) {
	type container struct {
		Name   string
		Mounts []struct {
			Name string
			Path string `yaml:"mountPath"`
			Sub  string `yaml:"subPath"`
		} `yaml:"volumeMounts"`
	}
	for decoder := yaml.NewDecoder(strings.NewReader(manifests)); ; {
		var object struct {
			Kind     string
			Metadata struct{ Name string }
			Spec     struct {
				Containers []container
				Sidecars   []container `yaml:"initContainers"`
				Volumes    []struct {
					Name  string
					Claim map[string]any `yaml:"persistentVolumeClaim"`
				}
				// A cluster refuses to change a claim's spec.
				Rest map[string]any `yaml:",inline"`
			}
		}
		err := decoder.Decode(&object)
		if errors.Is(err, io.EOF) {
			return all
		}
		require.NoError(t, err)
		if object.Kind == "PersistentVolumeClaim" {
			all = append(all, fmt.Sprint(object.Metadata.Name, object.Spec.Rest))
		}
		for _, volume := range object.Spec.Volumes {
			for _, c := range append(object.Spec.Containers, object.Spec.Sidecars...) {
				for _, m := range c.Mounts {
					if volume.Claim != nil && m.Name == volume.Name && !isSlot(m.Path) {
						all = append(all, fmt.Sprintf("%s/%s at %s", volume.Claim["claimName"], m.Sub, asSeen(m.Path)))
					}
				}
			}
		}
	}
}

// isSlot tells the second mount of a private folder, whose number means nothing.
func isSlot(path string) bool { return strings.HasPrefix(path, "/mnt/boxbuild/private/") }

// asSeen gives the path that the box uses for a mount. A writable home has links to its private folders.
func asSeen(path string) string { return strings.Replace(path, "/mnt/boxbuild/home/", "/home/box/", 1) }

func (u *upgrader) aPodKeepsItsClaims(t *testing.T) {
	p := exportTeam{serviceTeam: u.project(t, "shop"), registry: daemons.StartRegistry(t)}
	p.pushImages()
	was := claims(t, u.sample("kubernetes.yaml"))
	require.Len(t, was, 7)
	assert.Subset(t, claims(t, p.must(p.args("kubernetes", "--name", "shop", "--provider-url", "https://models.example/v1")...)), was)
}

func (u *upgrader) anEditorKeepsItsVolumes(t *testing.T) {
	mounted := func(compose string) (all []string) {
		var file struct {
			Name     string
			Services map[string]struct {
				Volumes []struct{ Type, Source, Target string }
			}
		}
		require.NoError(t, yaml.Unmarshal([]byte(compose), &file))
		for _, service := range file.Services {
			for _, m := range service.Volumes {
				if m.Type == "volume" && m.Source != "" && !isSlot(m.Target) {
					all = append(all, file.Name+"_"+m.Source+" at "+asSeen(m.Target))
				}
			}
		}
		return all
	}
	p := u.project(t, "shop")
	p.must("export", "devcontainer", "--image", u.image)
	was := mounted(u.sample("compose.yaml"))
	require.NotEmpty(t, was)
	assert.Subset(t, mounted(p.read(composeFile)), was)
	require.NoError(t, os.RemoveAll(filepath.Join(p.dir, ".devcontainer")))
}

func sandboxesKeepTheirDataGatewayAndServices(t *testing.T, u *sandboxUser, p serviceTeam) {
	open, box := u.listed("open"), u.listed("w")
	require.Contains(t, u.containerOf(open).Container.Config.Labels["boxbuild.network"], `"v":2`)
	require.Contains(t, u.containerOf(box).Container.Config.Labels["boxbuild.services"], `"v":2`)

	// A start that was interrupted is repeated.
	_, err := u.engine.ContainerStart(t.Context(), open.ContainerID, client.ContainerStartOptions{})
	require.NoError(t, err)
	// With a limit on tokens, an open sandbox has a gateway too.
	assert.Equal(t, runtime.NetworkOpen, sandboxJSON[runtime.Sandbox](u, "start", "open").Network)
	assert.Equal(t, "start\nfirst", u.sh("open", "curl -fsS localhost:9000/starts; "+askWhichKey))
	u.must("stop", "open")

	u.must("start", "w")
	const ask = `curl -fsS localhost:9000/starts "$PIP_INDEX_URL/"`
	assert.Equal(t, "start\nstart\nindex", u.sh("w", ask))
	assert.Equal(t, "rows", u.must("exec", "w", "sh", "-ec", hasKept+"; cat /data/rows app/.env.local app/notes/mine", "sh",
		"/workspace", "/var/tmp", "/home/box/.local/state", "/home/box/.cargo", "/workspace/app/node_modules"))
	u.await("the command, which waits for the gateway", func() bool { return strings.HasSuffix(u.must("logs", "w"), "start\nindex") })
	server := closedServer(t)
	assert.Contains(t, testbox.Run(t, p.command("allow", "--sandbox", "w", "GET "+server)).Stderr, "earlier release")
	p.must("allow", "--sandbox", "w", server)
	assert.Equal(t, "welcome", u.sh("w", "curl -fsS "+server))
	u.must("stop", "w")
	assert.Equal(t, "sandbox w stopped", u.must("logs", "w", "--tail", "1"))
	assert.Empty(t, serviceContainers(t, box.ID, true))

	monitor := u.watch("monitor")
	u.awaitText(monitor, "monitoring")
	u.must("start", "w")
	assert.Equal(t, "start\nstart\nstart\nindex", u.sh("w", ask))
	history := p.must("history", "--all", "--json")
	assert.Contains(t, history, `localhost:9000/starts \"$PIP_INDEX_URL/\"; echo`)
	assert.NotContains(t, history, "await-relay")
	require.NoError(t, monitor.interrupt())

	u.must("destroy", "w")
	u.assertNoVolumesOf(box)
}
