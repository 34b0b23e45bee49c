package e2e

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/mount"
	"github.com/moby/moby/api/types/system"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/doctor"
	"boxbuild/internal/testbox"
	"boxbuild/internal/testbox/fakeengine"
)

// onHost runs boxbuild in dir, with the engine at host.
func onHost(t *testing.T, host, dir string, args ...string) testbox.Outcome {
	cmd := testbox.Command(t, args...)
	cmd.Dir, cmd.Env = dir, append(cmd.Env, "DOCKER_HOST="+host)
	return testbox.Run(t, cmd)
}

func findingOn(t *testing.T, host, dir, name string) doctor.Finding {
	var report doctor.Report
	require.NoError(t, json.Unmarshal([]byte(onHost(t, host, dir, "doctor", "--offline", "--json").Stdout), &report))
	i := slices.IndexFunc(report.Findings, func(f doctor.Finding) bool { return f.Name == name })
	require.NotEqual(t, -1, i, name)
	return report.Findings[i]
}

// inVM is the machine's engine as one in a VM, where each bind's source is what shown makes of it.
func inVM(t *testing.T, shown func(source string) string) string {
	testbox.Image(t)
	return fakeengine.StartProxy(t, fakeengine.Disguise{
		Info: func(info *system.Info) { info.Name, info.KernelVersion = "colima", "6.8.0-vm" },
		Create: func(r *container.CreateRequest) {
			for i, m := range r.HostConfig.Mounts {
				if m.Type == mount.TypeBind {
					r.HostConfig.Mounts[i].Source = shown(m.Source)
				}
			}
		},
	}).Host
}

func TestDockerFromSnapIsExplained(t *testing.T) {
	t.Parallel()
	for _, appArmor := range []bool{true, false} {
		dir := t.TempDir()
		snap := fakeengine.Start(t, fakeengine.Options{
			Info: func(info *system.Info) {
				info.DockerRootDir = "/var/snap/docker/common/var-lib-docker"
				if appArmor {
					info.SecurityOptions = append(info.SecurityOptions, "name=apparmor")
				}
			},
			StartError: func() string { return "exec /sbin/docker-init: operation not permitted" },
		})
		out := onHost(t, snap.Host, dir, "run", "--image", fakeengine.Image, "--user", "box", "true")
		assert.Equal(t, 125, out.Code)
		assert.Regexp(t, "snap cannot start .* no-new-privileges.*snap remove docker", out.Stderr)
		assert.Empty(t, snap.Created())
		if appArmor {
			finding := findingOn(t, snap.Host, dir, "engine")
			assert.Equal(t, doctor.Failed, finding.Status)
			assert.Contains(t, finding.Fix, "snap remove docker")
		}
	}
}

func TestDoctorTrustsPodmansOwnAccountOfItsLimits(t *testing.T) {
	t.Parallel()
	podman := fakeengine.Start(t, fakeengine.Options{Podman: true, Controllers: []string{"cpu", "memory", "pids"}})
	assert.Equal(t, doctor.OK, findingOn(t, podman.Host, t.TempDir(), "limits").Status)
}

func TestAFolderThatTheVMDoesNotShareIsRefused(t *testing.T) {
	t.Parallel()
	// Podman makes a source that its machine lacks, and Docker refuses one.
	for _, inItsPlace := range []string{t.TempDir(), filepath.Join(t.TempDir(), "absent")} {
		dir := testbox.Workspace(t)
		host := inVM(t, func(source string) string {
			if strings.HasPrefix(source, dir) {
				return inItsPlace
			}
			return source
		})
		out := onHost(t, host, dir, "run", "true")
		assert.Equal(t, 125, out.Code)
		assert.Regexp(t, "does not share "+dir+" .*colima start", out.Stderr)
		finding := findingOn(t, host, dir, "sharing")
		assert.Equal(t, doctor.Failed, finding.Status)
		assert.Contains(t, finding.Fix, "colima start")
		left, err := os.ReadDir(dir)
		require.NoError(t, err)
		assert.Empty(t, left)
	}
}

func TestAFolderThatTheVMSharesIsProbedOnce(t *testing.T) {
	t.Parallel()
	dir := testbox.Workspace(t)
	var probes atomic.Int32
	host := inVM(t, func(source string) string {
		if strings.Contains(source, ".boxbuild-probe-") {
			probes.Add(1)
		}
		return source
	})
	for range 2 {
		assert.Equal(t, testbox.Outcome{}, onHost(t, host, dir, "run", "ls", "-A"))
	}
	assert.EqualValues(t, 1, probes.Load())
	assert.Equal(t, doctor.OK, findingOn(t, host, dir, "sharing").Status)
}

func TestAWorkspaceThatTheVMShowsAsRootsIsWritable(t *testing.T) {
	t.Parallel()
	dir, copies := testbox.Workspace(t), t.TempDir()
	host := inVM(t, func(source string) string {
		if !strings.HasPrefix(source, dir) {
			return source
		}
		// The copy is root's, as these tests are.
		assert.NoError(t, exec.Command("cp", "-R", source, copies).Run())
		return filepath.Join(copies, filepath.Base(source))
	})
	out := onHost(t, host, dir, "run", "sh", "-ec", "touch file; id -u; grep CapEff /proc/self/status")
	assert.Equal(t, "0\nCapEff:\t0000000000000000\n", out.Stdout)
	assert.Regexp(t, "shows your files as root's.*applehv", out.Stderr)

	assert.Contains(t, onHost(t, host, dir, "run", "--user", "box", "true").Stderr, "cannot write to "+dir)
	finding := findingOn(t, host, dir, "sharing")
	assert.Equal(t, doctor.Warning, finding.Status)
	assert.Contains(t, finding.Fix, "applehv")
}
