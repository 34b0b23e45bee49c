package engine

import (
	"context"
	"errors"
	"fmt"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/moby/moby/api/pkg/authconfig"
	"github.com/moby/moby/api/types/registry"
	"github.com/moby/moby/client"
	"github.com/moby/moby/client/pkg/versions"

	"boxbuild/internal/text"
)

// ErrPartialExport is the error for a saved image that lacks a layer. Docker reports no error for that.
var ErrPartialExport = errors.New("the engine did not export every layer. Docker's containerd store cannot, if another image " +
	"brought a layer first with another compression: remove both images with `docker rmi`, and run `boxbuild image`")

// docker23 is the API version of the first Docker that reads zstd layers.
const docker23 = "1.42"

// PullsZstd reports whether the engine can pull an image with zstd layers. It makes no call.
func (c *Client) PullsZstd() bool {
	return c.Podman() || versions.GreaterThanOrEqualTo(c.ClientVersion(), docker23)
}

// Pull has the engine fetch an image, with the credentials of `docker login` or
// `podman login`. If status is not nil, it gets a line whenever the status of a layer changes.
func (c *Client) Pull(ctx context.Context, ref string, status func(string)) error {
	parsed, err := name.ParseReference(ref)
	if err != nil {
		return fmt.Errorf("%q is not an image reference: %w", ref, err)
	}
	host := parsed.Context().RegistryStr()
	auth, authErr := credentials(ctx, parsed.Context())
	// A broken credential helper must not prevent the pull of a public image.
	err = c.pull(ctx, ref, auth, status)
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return ctx.Err()
	case authErr != nil:
		return fmt.Errorf("pull %s: %w (the credentials for %s could not be read: %w)", ref, err, host, authErr)
	}
	return fmt.Errorf("pull %s: %w (check the name; a private image needs: docker login %s)", ref, err, host)
}

func (c *Client) pull(ctx context.Context, ref, auth string, status func(string)) error {
	stream, err := c.ImagePull(ctx, ref, client.ImagePullOptions{RegistryAuth: auth})
	if err != nil {
		return err
	}
	defer func() { _ = stream.Close() }()
	last := map[string]string{}
	for m, err := range stream.JSONMessages(ctx) {
		switch {
		case err != nil:
			return err
		case m.Error != nil:
			return errors.New(text.Clean(m.Error.Message))
		case status != nil && m.ID != "" && last[m.ID] != m.Status:
			last[m.ID] = m.Status
			status(text.Clean(m.ID + ": " + m.Status))
		}
	}
	return nil
}

func credentials(ctx context.Context, repo name.Repository) (string, error) {
	authenticator, err := authn.Resolve(ctx, authn.DefaultKeychain, repo)
	if err != nil || authenticator == authn.Anonymous {
		return "", err
	}
	found, err := authn.Authorization(ctx, authenticator)
	if err != nil {
		return "", err
	}
	return authconfig.Encode(registry.AuthConfig{
		Username: found.Username, Password: found.Password,
		IdentityToken: found.IdentityToken, RegistryToken: found.RegistryToken,
		ServerAddress: repo.RegistryStr(),
	})
}
