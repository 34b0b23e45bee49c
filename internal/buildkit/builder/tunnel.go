package builder

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"sync/atomic"
	"time"

	"github.com/moby/buildkit/client"
	"github.com/moby/moby/api/pkg/stdcopy"
	moby "github.com/moby/moby/client"

	"boxbuild/internal/files"
	"boxbuild/internal/text"
)

var errNoBuildctl = errors.New("the image has no buildctl, which carries the connection")

// dial reaches buildkitd through `buildctl dial-stdio` in its container. That
// needs only the Engine API, so it works with an engine in a VM or on another host.
func (b *containerBuilder) dial(ctx context.Context, id string) (*Builder, error) {
	var firstExec atomic.Pointer[string]
	c, err := client.New(ctx, "", client.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) {
		exec, err := b.eng.ExecCreate(ctx, id, moby.ExecCreateOptions{
			Cmd: []string{"buildctl", "dial-stdio"}, AttachStdin: true, AttachStdout: true, AttachStderr: true,
		})
		if err != nil {
			return nil, err
		}
		firstExec.CompareAndSwap(nil, &exec.ID)
		// gRPC cancels ctx once it is connected, which would end an ssh command.
		stream, err := b.eng.ExecAttach(context.WithoutCancel(ctx), exec.ID, moby.ExecAttachOptions{})
		if err != nil {
			return nil, err
		}
		return newTunnel(stream.HijackedResponse), nil
	}))
	if err != nil {
		return nil, err
	}
	builder, err := handshake(ctx, c, "buildkitd in the container "+b.name)
	if exec := firstExec.Load(); err != nil && exec != nil {
		// 126 and 127 are the engine's codes for a command that it could not run.
		if res, _ := b.eng.ExecInspect(ctx, *exec, moby.ExecInspectOptions{}); res.ExitCode == 126 || res.ExitCode == 127 {
			if now, _ := b.eng.ContainerInspect(ctx, id, moby.ContainerInspectOptions{}); now.Container.State != nil && now.Container.State.Running {
				return nil, errNoBuildctl
			}
		}
	}
	return builder, err
}

// tunnel is a connection whose reads are demultiplexed from the engine's stream.
type tunnel struct {
	net.Conn
	stdout *io.PipeReader
}

func newTunnel(stream moby.HijackedResponse) tunnel {
	r, w := io.Pipe()
	go func() {
		_, err := stdcopy.StdCopy(w, io.Discard, stream.Reader)
		w.CloseWithError(err)
	}()
	return tunnel{stream.Conn, r}
}

func (t tunnel) Read(p []byte) (int, error) { return t.stdout.Read(p) }

func (t tunnel) Close() error { return errors.Join(t.stdout.Close(), t.Conn.Close()) }

// maxLogTail bounds what is read of a dead builder's log.
const maxLogTail = 64 << 10

// logTail is the end of a container's log, on one line.
func (b *containerBuilder) logTail(ctx context.Context, id string) string {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	log, err := b.eng.ContainerLogs(ctx, id, moby.ContainerLogsOptions{ShowStdout: true, ShowStderr: true, Tail: "3"})
	var frames []byte
	if err == nil {
		frames, err = files.ReadAll(log, maxLogTail)
		_ = log.Close()
	}
	if err != nil {
		return fmt.Sprintf("its log cannot be read: %v", err)
	}
	var words bytes.Buffer
	_, _ = stdcopy.StdCopy(&words, &words, bytes.NewReader(frames))
	return text.Clean(strings.Join(strings.Fields(words.String()), " "))
}
