package e2e

import (
	"encoding/json"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/doctor"
	"boxbuild/internal/testbox"
)

func TestDoctorFindsThisHostFit(t *testing.T) {
	t.Parallel()
	testbox.Image(t)
	var report doctor.Report
	require.NoError(t, json.Unmarshal([]byte(testbox.Must(t, testbox.Command(t, "doctor", "--json"))), &report))
	assert.True(t, report.OK)
	status := map[string]doctor.Status{}
	for _, f := range report.Findings {
		status[f.Name] = f.Status
	}
	for _, name := range []string{"engine", "avx2", "image", "builder", "python-index", "npm-registry", "harness"} {
		assert.Equal(t, doctor.OK, status[name], name)
	}
}

func TestDoctorWorksWithoutAnEngine(t *testing.T) {
	t.Parallel()
	nowhere := "unix://" + filepath.Join(t.TempDir(), "none")
	cmd := testbox.Command(t, "doctor", "--offline", "--addr", nowhere)
	cmd.Env = append(cmd.Env, "DOCKER_HOST="+nowhere)
	out := testbox.Run(t, cmd)
	assert.Equal(t, 1, out.Code)
	assert.Regexp(t, `FAILED +engine .*\n +fix: `, out.Stdout)
	assert.Regexp(t, `FAILED +builder `, out.Stdout)
	assert.Regexp(t, `cache-disk .* free`, out.Stdout)
}
