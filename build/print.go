package build

import (
	"context"
	"encoding/csv"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"

	bk "github.com/moby/buildkit/client/llb"
	"golang.org/x/sync/errgroup"

	"boxbuild/internal/buildkit/solve"
	"boxbuild/internal/cache"
	"boxbuild/llb"
)

// WriteLLB writes a box's definition to w, and lays its inputs out as folders.
// It returns the box, which a fallback may have changed, and the arguments with
// which stock buildctl solves the definition into image.tar.
func (c *Client) WriteLLB(ctx context.Context, w io.Writer, box *Box) (_ *Box, args []string, err error) {
	effective, err := c.withFallbacks(ctx, []*Box{box}, func(boxes []*Box) (err error) {
		args, err = c.layOut(ctx, boxes[0])
		return err
	})
	if err != nil {
		return nil, nil, err
	}
	box = effective[0]

	// A definition cannot carry an image config, but an exporter's option can.
	config, err := json.Marshal(box.recipe.Config)
	if err != nil {
		return nil, nil, err
	}
	var output strings.Builder
	fields := []string{"type=oci", "dest=image.tar", "name=" + box.Ref, "containerimage.config=" + string(config)}
	if err := csv.NewWriter(&output).WriteAll([][]string{fields}); err != nil {
		return nil, nil, err
	}
	definition, err := solve.Marshal(ctx, box.recipe.State, false)
	if err != nil {
		return nil, nil, err
	}
	return box, append(args, "--output", strings.TrimSpace(output.String())), bk.WriteTo(definition, w)
}

func (c *Client) layOut(ctx context.Context, box *Box) ([]string, error) {
	inputs, err := c.supplier(ctx, []*Box{box})
	if err != nil {
		return nil, err
	}
	top, err := cache.InputsFolder(box.Ref)
	if err != nil {
		return nil, err
	}

	args := []string{"buildctl", "build"}
	copies, ctx := errgroup.WithContext(ctx)
	copies.SetLimit(8)
	for _, input := range box.recipe.Inputs {
		dir := filepath.Join(top, input.Name)
		args = append(args, "--local", input.Name+"="+dir)
		for _, file := range input.Files {
			copies.Go(func() error { return inputs.write(ctx, dir, file) })
		}
	}
	return args, copies.Wait()
}

func (s *supplier) write(ctx context.Context, dir string, file llb.File) error {
	content, err := s.supply(ctx, file)
	if err != nil {
		return err
	}
	from, err := content.Open()
	if err != nil {
		return err
	}
	defer func() { _ = from.Close() }()
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	to, err := os.Create(filepath.Join(dir, file.Name))
	if err != nil {
		return err
	}
	_, err = io.Copy(to, from)
	return errors.Join(err, to.Chmod(solve.Mode(file)), to.Close())
}
