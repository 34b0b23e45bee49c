package images

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/moby/moby/client"
	"github.com/opencontainers/go-digest"

	"boxbuild/internal/files"
)

// maxReply is far more than an engine says about a load.
const maxReply = 16 << 20

// Held lists the layers of images in the engine.
type Held [][]digest.Digest

// Leading counts the first layers of an image that a load may leave out.
func (h Held) Leading(layers []digest.Digest) int {
	most := 0
	for _, held := range h {
		n := 0
		for n < min(len(held), len(layers)) && held[n] == layers[n] {
			n++
		}
		most = max(most, n)
	}
	return most
}

// Held ignores errors: an image that it misses only makes the load slower.
func (s *Store) Held(ctx context.Context) Held {
	images, _ := s.List(ctx)
	var held Held
	for _, image := range images {
		if !image.loading() {
			held = append(held, image.DiffIDs)
		}
	}
	return held
}

// Load sends the archive that write produces, which names its image ref. After
// a failure nothing has that name.
func (s *Store) Load(ctx context.Context, ref string, write func(io.Writer) error) error {
	body, pipe := io.Pipe()
	written := make(chan error, 1)
	go func() {
		err := write(pipe)
		pipe.CloseWithError(err)
		written <- err
	}()
	err := s.load(ctx, body)
	_ = body.Close()
	if writeErr := <-written; writeErr != nil && !errors.Is(writeErr, io.ErrClosedPipe) {
		err = writeErr
	} else if err != nil {
		err = fmt.Errorf("the engine at %s did not load the image: %w\nSee that it runs and has disk space, and repeat the command", s.Engine.Host(), err)
	}
	if err != nil {
		s.Untag(ctx, ref)
	}
	return err
}

func (s *Store) load(ctx context.Context, archive io.Reader) error {
	reply, err := s.Engine.ImageLoad(ctx, archive, client.ImageLoadWithQuiet(true))
	if err != nil {
		return err
	}
	defer func() { _ = reply.Close() }()

	// What came before a broken connection may say why it broke.
	output, readErr := files.ReadAll(reply, maxReply)
	loaded := false
	for messages := json.NewDecoder(bytes.NewReader(output)); ; {
		var message struct {
			Stream      string
			Error       string
			ErrorDetail struct{ Message string }
		}
		switch err := messages.Decode(&message); {
		case err != nil && readErr != nil:
			return readErr
		case err == io.EOF && loaded:
			return nil
		case err == io.EOF:
			return errors.New("its reply ended early")
		case err != nil:
			return err
		case message.ErrorDetail.Message != "":
			return errors.New(message.ErrorDetail.Message)
		case message.Error != "":
			return errors.New(message.Error)
		case strings.Contains(message.Stream, "Error unpacking image"):
			// Docker's containerd store reports this as a success, and keeps the tag.
			return errors.New(strings.TrimSpace(message.Stream))
		}
		loaded = loaded || strings.HasPrefix(message.Stream, "Loaded image")
	}
}
