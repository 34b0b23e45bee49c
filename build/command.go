package build

import (
	"context"
	"fmt"
	"maps"
	"path"
	"strings"

	"boxbuild/internal/box/hostenv"
	"boxbuild/internal/buildkit/solve"
	"boxbuild/internal/fetch/web"
	"boxbuild/internal/kind"
	"boxbuild/llb"
	"boxbuild/pins"
)

// run runs a resolver on the builder, and returns its standard output.
func (c *Client) run(ctx context.Context, command kind.Command) ([]byte, error) {
	b, err := c.connect(ctx)
	if err != nil {
		return nil, fmt.Errorf("%s runs on a builder: %w", command.Name, err)
	}
	defer func() { _ = b.Close() }()
	workers, err := b.ListWorkers(ctx)
	if err != nil {
		return nil, fmt.Errorf("the builder (%s) reports no platform: %w", b.Name, err)
	} else if len(workers) == 0 || len(workers[0].Platforms) == 0 {
		return nil, fmt.Errorf("the builder (%s) reports no platform", b.Name)
	}
	platform := pins.Platform("linux/" + workers[0].Platforms[0].Architecture)

	locked := command.Box(platform)
	lock := pins.Lock{Declaration: pins.Declaration{Boxes: map[string]pins.Distribution{locked.Name: {}}}, Boxes: []pins.Box{locked}}
	box, err := c.Select(ctx, lock, Choice{Platform: platform, Harness: string(pins.HarnessNone)})
	if err != nil {
		return nil, err
	}
	inputs, err := c.supplier(ctx, []*Box{box})
	if err != nil {
		return nil, err
	}
	process := solve.Process{Name: command.Name, Image: box.recipe, Args: command.Args, Files: command.Files}
	if command.Tools != nil {
		for _, tool := range command.Tools(platform) {
			inputs.inputs[tool.Hash()] = input{tool, box}
			process.Tools = append(process.Tools, llb.File{Name: path.Base(tool.File), Hash: tool.Hash()})
		}
	}
	process.Env, process.Certificates = hostenv.CompanyNetwork()
	maps.Copy(process.Env, command.Env)

	progress, done, err := c.showProgress()
	if err != nil {
		return nil, err
	}
	defer done()
	out, err := solve.Run(ctx, solve.Request{Builder: b, Supply: inputs.supply, Progress: progress}, process)
	if err != nil {
		return nil, err
	}
	if out.Failed {
		return nil, &kind.CommandError{Name: command.Name, Stderr: web.RedactAll(strings.TrimSpace(string(out.Stderr)))}
	}
	return out.Stdout, nil
}
