package cli

import (
	"context"

	"boxbuild/internal/agent"
	"boxbuild/internal/box/container"
	"boxbuild/runtime"
)

// checkProvider refuses a provider that the agent cannot use before its image is built.
func (f *imageFlags) checkProvider(ctx context.Context, a *app, network runtime.Network) error {
	if f.image != "" {
		return nil
	}
	box, err := f.boxToFind(ctx, a)
	if err == nil {
		_, err = container.ProviderFor(agent.Choice(box.Pins.Agent).Row(), network)
	}
	return err
}
