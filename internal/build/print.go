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
	"time"

	bk "github.com/moby/buildkit/client/llb"
	"golang.org/x/sync/errgroup"

	"boxbuild/internal/solve"
	"boxbuild/llb"
)

const printedDir = "llb-inputs"

// PrintLLB writes a plan's definition to w, and lays its inputs out as folders.
// It returns the plan that was followed, and the arguments with which stock
// buildctl solves the definition into image.tar.
func (s *Site) PrintLLB(ctx context.Context, w io.Writer, plan *Plan, fallback bool) (*Plan, []string, error) {
	args, err := s.layOut(ctx, plan)
	if missing, ok := errors.AsType[*unavailable](err); ok && fallback {
		if plan, err = s.substitute(ctx, missing); err == nil {
			return s.PrintLLB(ctx, w, plan, fallback)
		}
	}
	if err != nil {
		return nil, nil, err
	}

	// A definition cannot carry an image config, but an exporter's option can.
	config, err := json.Marshal(plan.Recipe.Config)
	if err != nil {
		return nil, nil, err
	}
	var output strings.Builder
	fields := []string{"type=oci", "dest=image.tar", "name=" + plan.Ref, "containerimage.config=" + string(config)}
	if err := csv.NewWriter(&output).WriteAll([][]string{fields}); err != nil {
		return nil, nil, err
	}
	definition, err := solve.Marshal(ctx, plan.Recipe.State, false)
	if err != nil {
		return nil, nil, err
	}
	return plan, append(args, "--output", strings.TrimSpace(output.String())), bk.WriteTo(definition, w)
}

func (s *Site) layOut(ctx context.Context, plan *Plan) ([]string, error) {
	fetcher, err := s.Fetcher()
	if err != nil {
		return nil, err
	}
	inputs, err := newSupplier(ctx, fetcher, []*Plan{plan})
	if err != nil {
		return nil, err
	}
	_, tag, _ := strings.Cut(plan.Ref, ":")
	// Each plan's inputs take a quarter of a gigabyte, so only the last day's stay.
	if _, err := sweepFolders([]string{printedDir}, 24*time.Hour, false); err != nil {
		return nil, err
	}
	top, err := folder(filepath.Join(printedDir, tag))
	if err != nil {
		return nil, err
	}

	args := []string{"buildctl", "build"}
	copies, ctx := errgroup.WithContext(ctx)
	copies.SetLimit(8)
	for _, input := range plan.Recipe.Inputs {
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
