package builder

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/moby/buildkit/client"
	gateway "github.com/moby/buildkit/frontend/gateway/client"
	"github.com/moby/buildkit/solver/pb"
	"github.com/moby/buildkit/util/grpcerrors"
	"golang.org/x/mod/semver"
	"google.golang.org/grpc/codes"
)

// minVersion is the first BuildKit that can both merge layers and fix their
// timestamps. An older one would silently ignore the timestamps, and build an
// image with other digests.
const minVersion = "v0.13"

const handshakeTimeout = 30 * time.Second

var errTooOld = errors.New("too old: boxbuild needs BuildKit " + minVersion + " or later")

// handshake returns a Builder for c if it responds and is new enough, and otherwise closes c.
func handshake(ctx context.Context, c *client.Client, where string) (*Builder, error) {
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	version, recent, err := versionOf(ctx, c)
	if version != "" {
		where += " (" + version + ")"
	}
	if err == nil && !recent {
		err = fmt.Errorf("%s is %w", where, errTooOld)
	}
	if err != nil {
		_ = c.Close()
		return nil, err
	}
	return &Builder{Client: c, Name: where}, nil
}

// versionOf returns the daemon's version, which is empty if it was built without one.
func versionOf(ctx context.Context, c *client.Client) (version string, recent bool, err error) {
	info, err := c.Info(ctx)
	if grpcerrors.Code(err) == codes.Unimplemented {
		return "", false, nil // the call came with v0.11
	}
	if err != nil {
		return "", false, err
	}
	v := info.BuildkitVersion
	if series := semver.MajorMinor(v.Version); series != "" && series != "v0.0" {
		return v.Version, semver.Compare(series, minVersion) >= 0, nil
	}
	if v.DockerfileVersion != "" {
		return "", true, nil // the field is far newer than minVersion
	}
	// An empty build shows the daemon's capabilities, and this one came with v0.13.
	_, err = c.Build(ctx, client.SolveOpt{Internal: true}, "boxbuild", func(_ context.Context, gw gateway.Client) (*gateway.Result, error) {
		caps := gw.BuildOpts().LLBCaps
		recent = caps.Supports(pb.CapMultipleExporters) == nil
		return gateway.NewResult(), nil
	}, nil)
	return "", recent, err
}
