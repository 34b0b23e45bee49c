package builder

import (
	"bytes"
	"context"
	"errors"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	controlapi "github.com/moby/buildkit/api/services/control"
	apitypes "github.com/moby/buildkit/api/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"

	"boxbuild/internal/engine"
	"boxbuild/internal/testbox"
	"boxbuild/internal/testbox/daemons"
)

func TestMain(m *testing.M) {
	usualAddresses = func() []string { return nil }
	if err := os.Unsetenv("BUILDKIT_HOST"); err != nil {
		panic(err)
	}
	m.Run()
}

var errNoEngine = errors.New("the test has no engine")

func noEngine(context.Context) (*engine.Client, error) { return nil, errNoEngine }

// versioned is a daemon that can only tell its version.
type versioned struct {
	controlapi.UnimplementedControlServer
	version string
}

func (v versioned) Info(ctx context.Context, req *controlapi.InfoRequest) (*controlapi.InfoResponse, error) {
	if v.version == "" {
		return v.UnimplementedControlServer.Info(ctx, req)
	}
	return &controlapi.InfoResponse{BuildkitVersion: &apitypes.BuildkitVersion{Version: v.version}}, nil
}

func serveVersion(t *testing.T, version string) string {
	l, err := net.Listen("unix", filepath.Join(daemons.PublicDir(t), "s"))
	require.NoError(t, err)
	server := grpc.NewServer()
	controlapi.RegisterControlServer(server, versioned{version: version})
	go func() { _ = server.Serve(l) }()
	t.Cleanup(server.Stop)
	return "unix://" + l.Addr().String()
}

func connectName(t *testing.T, opts Options) (string, error) {
	b, err := Connect(t.Context(), opts)
	if err != nil {
		return "", err
	}
	assert.NoError(t, b.Close())
	return b.Name, nil
}

func TestTheLibraryTheImageAndTheToolsAreOfOneVersion(t *testing.T) {
	for modfile, hasDaemon := range map[string]bool{"go.mod": false, "scripts/tools/buildkit.mod": true} {
		mod, err := os.ReadFile(filepath.Join(testbox.Root(t), modfile))
		require.NoError(t, err)
		version := regexp.MustCompile(`github.com/moby/buildkit (v\S+)`).FindSubmatch(mod)
		assert.Contains(t, pinnedImage, ":"+string(version[1])+"@sha256:", modfile)
		assert.Equal(t, hasDaemon, bytes.Contains(mod, []byte("cmd/buildkitd")), "%s: importers inherit the dependencies of go.mod's tools", modfile)
	}
}

func TestOldBuildersAreRefused(t *testing.T) {
	for version, old := range map[string]bool{"": true, "v0.9.3": true, "v0.12.5": true, "v0.13.0-rc1": false, "v0.35.1": false, "v1.0.0": false} {
		name, err := connectName(t, Options{Addr: serveVersion(t, version)})
		if old {
			require.ErrorIs(t, err, errTooOld, version)
			require.ErrorContains(t, err, version)
		} else {
			require.NoError(t, err, version)
			require.Contains(t, name, version)
		}
	}
}

func TestOrderOfTheSearch(t *testing.T) {
	old, usual, named, flag := serveVersion(t, "v0.12.0"), serveVersion(t, "v0.20.0"), serveVersion(t, "v0.21.0"), serveVersion(t, "v0.22.0")
	hidden := usualAddresses
	t.Cleanup(func() { usualAddresses = hidden })
	usualAddresses = func() []string { return []string{"unix:///nonexistent", old, usual} }

	var notes []string
	name, err := connectName(t, Options{Engine: noEngine, Notify: func(s string) { notes = append(notes, s) }})
	require.NoError(t, err)
	require.Contains(t, name, usual)
	require.Len(t, notes, 1)
	require.Contains(t, notes[0], "too old")

	_, err = connectName(t, Options{Engine: noEngine, Image: "mine"})
	require.ErrorIs(t, err, errNoEngine, "an image asks for a container")

	t.Setenv("BUILDKIT_HOST", named)
	name, err = connectName(t, Options{Engine: noEngine, Image: "mine"})
	require.NoError(t, err)
	require.Contains(t, name, named)

	name, err = connectName(t, Options{Addr: flag})
	require.NoError(t, err)
	require.Contains(t, name, flag)

	_, err = connectName(t, Options{Addr: "unix:///nonexistent"})
	require.ErrorContains(t, err, "no buildkitd at unix:///nonexistent", "a named builder has no substitute")
}

func TestBadOptions(t *testing.T) {
	const addr = "tcp://127.0.0.1:1"
	for want, opts := range map[string]Options{
		"looks like unix:///PATH":    {Addr: "localhost:1234"},
		"no address for Builder.TLS": {TLS: TLS{Dir: "certs"}},
		"go together":                {Addr: addr, TLS: TLS{Cert: "c"}},
		"either Builder.TLS.Dir":     {Addr: addr, TLS: TLS{Dir: "d", Key: "k"}},
		"holds no ca.pem":            {Addr: addr, TLS: TLS{Dir: t.TempDir()}},
		"nonexistent.pem: no such":   {Addr: addr, TLS: TLS{CACert: "nonexistent.pem"}},
		"nothing to build with":      {Engine: noEngine},
	} {
		_, err := connectName(t, opts)
		assert.ErrorContains(t, err, want)
	}
}

func TestMutualTLS(t *testing.T) {
	t.Parallel()
	certs, other := daemons.NewCerts(t), daemons.NewCerts(t)
	d := daemons.StartBuildkitTLS(t, certs)

	for _, good := range []TLS{{Dir: certs.Dir}, {ServerName: "localhost", CACert: certs.CA, Cert: certs.ClientCert, Key: certs.ClientKey}} {
		name, err := connectName(t, Options{Addr: d.TLSAddr, TLS: good})
		require.NoError(t, err)
		require.Contains(t, name, d.TLSAddr)
	}
	for _, bad := range []struct {
		tls  TLS
		want string
	}{
		{TLS{}, "if it uses TLS"},
		{TLS{Dir: other.Dir}, "not trusted"},
		{TLS{Dir: certs.Dir, ServerName: "elsewhere.example"}, "for another name"},
		{TLS{CACert: certs.CA}, "did not accept the client certificate"},
		{TLS{CACert: certs.CA, Cert: other.ClientCert, Key: other.ClientKey}, "did not accept the client certificate"},
	} {
		_, err := connectName(t, Options{Addr: d.TLSAddr, TLS: bad.tls})
		assert.ErrorContains(t, err, bad.want)
		t.Log(err)
	}

	d.Kill()
	_, err := connectName(t, Options{Addr: d.TLSAddr, TLS: TLS{Dir: certs.Dir}})
	require.ErrorContains(t, err, "that it is running")
}
