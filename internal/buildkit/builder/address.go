package builder

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/moby/buildkit/client"
	// These add the address schemes that buildctl knows.
	_ "github.com/moby/buildkit/client/connhelper/dockercontainer"
	_ "github.com/moby/buildkit/client/connhelper/kubepod"
	_ "github.com/moby/buildkit/client/connhelper/nerdctlcontainer"
	_ "github.com/moby/buildkit/client/connhelper/podmancontainer"
	_ "github.com/moby/buildkit/client/connhelper/ssh"
	"github.com/moby/buildkit/util/appdefaults"

	"boxbuild/internal/fault"
)

var schemes = []string{"unix", "tcp", "ssh", "kube-pod", "docker-container", "podman-container", "nerdctl-container"}

// The settings that messages name.
var (
	addrSetting   = fault.Field("Builder.Addr")
	tlsSettings   = fault.Field("Builder.TLS")
	tlsServerName = fault.Field("Builder.TLS.ServerName")
	tlsCACert     = fault.Field("Builder.TLS.CACert")
	tlsCert       = fault.Field("Builder.TLS.Cert")
	tlsKey        = fault.Field("Builder.TLS.Key")
	tlsDir        = fault.Field("Builder.TLS.Dir")
)

var grpcNoise = strings.NewReplacer("failed to call info: ", "", "Unavailable: ", "", "connection error: desc = ", "", "transport: ", "", `"`, "")

// usualAddresses is a variable so that tests can hide the machine's buildkitd.
var usualAddresses = func() []string {
	return slices.Compact([]string{appdefaults.UserAddress(), appdefaults.Address})
}

// TLS holds buildctl's --tlsservername, --tlscacert, --tlscert, --tlskey and --tlsdir.
type TLS struct {
	ServerName, CACert, Cert, Key, Dir string
}

func atAddress(ctx context.Context, addr string, tls TLS) (*Builder, error) {
	u, err := url.Parse(addr)
	if err != nil || !slices.Contains(schemes, u.Scheme) {
		return nil, fmt.Errorf("a buildkitd address looks like unix:///PATH or tcp://HOST:PORT (its scheme is one of %s)", strings.Join(schemes, ", "))
	}
	where := "buildkitd at " + u.Redacted()
	opts, err := tls.clientOpts(u.Hostname())
	if err != nil {
		return nil, err
	}
	if u.Scheme == "unix" {
		// gRPC's errors hide their cause, and take longer to arrive.
		conn, err := new(net.Dialer).DialContext(ctx, "unix", strings.TrimPrefix(addr, "unix://"))
		switch {
		case ctx.Err() != nil:
			return nil, ctx.Err()
		case errors.Is(err, os.ErrPermission):
			return nil, fmt.Errorf("permission denied on %s: start it for a group of yours, as in 'buildkitd --group NAME'", where)
		case err != nil:
			return nil, fault.Errorf("no %s: start it, or drop %s and BUILDKIT_HOST so that boxbuild finds a builder itself", where, addrSetting)
		}
		_ = conn.Close()
	}

	c, err := client.New(ctx, addr, opts...)
	if err != nil {
		return nil, fmt.Errorf("cannot use %s: %w", where, err)
	}
	b, err := handshake(ctx, c, where)
	if err != nil && ctx.Err() == nil && !errors.Is(err, errTooOld) {
		cause := grpcNoise.Replace(err.Error())
		return nil, fault.Errorf("cannot reach %s: %s (%s)", where, tls.advice(u.Scheme, cause), cause)
	}
	return b, err
}

func (t TLS) clientOpts(host string) ([]client.ClientOpt, error) {
	if t == (TLS{}) {
		return nil, nil
	}
	if t.Dir != "" {
		if t.CACert != "" || t.Cert != "" || t.Key != "" {
			return nil, fault.Errorf("give either %s or %s, %s and %s", tlsDir, tlsCACert, tlsCert, tlsKey)
		}
		// The second names are those of a Kubernetes secret.
		var errs [3]error
		t.CACert, errs[0] = oneOf(t.Dir, "ca.pem", "ca.crt")
		t.Cert, errs[1] = oneOf(t.Dir, "cert.pem", "tls.crt")
		t.Key, errs[2] = oneOf(t.Dir, "key.pem", "tls.key")
		for _, err := range errs {
			if err != nil {
				return nil, err
			}
		}
	}
	if (t.Cert == "") != (t.Key == "") {
		return nil, fault.Errorf("%s and %s go together: give both", tlsCert, tlsKey)
	}
	if t.ServerName != "" {
		host = t.ServerName
	}
	opts := []client.ClientOpt{client.WithServerConfigSystem(host)}
	if t.CACert != "" {
		opts[0] = client.WithServerConfig(host, t.CACert)
	}
	if t.Cert != "" {
		opts = append(opts, client.WithCredentials(t.Cert, t.Key))
	}
	return opts, nil
}

func oneOf(dir string, names ...string) (string, error) {
	for _, name := range names {
		if _, err := os.Stat(filepath.Join(dir, name)); err == nil {
			return filepath.Join(dir, name), nil
		}
	}
	return "", fault.Errorf("%s holds no %s", tlsDir.Is(dir), strings.Join(names, " or "))
}

// advice turns a failed connection into what to do about it. gRPC keeps only
// the text of the cause.
func (t TLS) advice(scheme, cause string) fault.Message {
	says := func(words ...string) bool {
		return slices.ContainsFunc(words, func(w string) bool { return strings.Contains(cause, w) })
	}
	switch {
	case scheme != "tcp", says("Error while dialing", "name resolver", "deadline exceeded"):
		return fault.Messagef("check the address, and that it is running")
	case t == TLS{}:
		return fault.Messagef("if it uses TLS, give %s, or %s, %s and %s", tlsDir, tlsCACert, tlsCert, tlsKey)
	case says("does not look like a TLS handshake"):
		return fault.Messagef("it does not use TLS; drop %s", tlsSettings)
	case says("certificate is valid for", "certificate is not valid for", "cannot validate certificate for"):
		return fault.Messagef("its certificate is for another name; give that name with %s", tlsServerName)
	case says("failed to verify certificate"):
		return fault.Messagef("its certificate is not trusted; check %s", tlsCACert)
	default:
		// In TLS 1.3 this shows as an alert or as a bare reset, whichever comes first.
		return fault.Messagef("it did not accept the client certificate; check %s and %s", tlsCert, tlsKey)
	}
}
