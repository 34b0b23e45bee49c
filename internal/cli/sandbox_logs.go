package cli

import (
	"context"
	"encoding/json"
	"io"
	"strconv"

	"github.com/spf13/cobra"

	"boxbuild/internal/box/terminal"
	"boxbuild/runtime"
)

func (c *sandboxCLI) logsCommand() *cobra.Command {
	var tail string
	var follow bool
	cmd := c.named(&cobra.Command{
		Use:   "logs ID",
		Short: "Print the output of a sandbox's command and " + agentName + " server",
		Example: `  boxbuild sandbox logs shop
  boxbuild sandbox logs shop --tail all --follow`,
	}, func(ctx context.Context, boxes *runtime.Sandboxes, id string) error {
		lines, err := strconv.Atoi(tail)
		if tail == "all" {
			lines = -1
		} else if err != nil || lines < 0 {
			return usagef("--tail takes a number of lines, or all")
		}
		opts := runtime.LogsOptions{Stdout: c.stdout, Stderr: c.stderr, Tail: &lines, Follow: follow}
		if c.json {
			// JSON leaves the 8-bit controls as they are.
			out, _ := terminal.Guard(c.stdout, nil)
			opts.Stdout, opts.Stderr = logLines{out, "stdout"}, logLines{out, "stderr"}
		}
		return boxes.Logs(ctx, id, opts)
	})
	cmd.Flags().StringVarP(&tail, "tail", "n", "100", "begin with the last `N` lines, or all")
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "go on until the sandbox stops")
	return cmd
}

// logLines prints each line of a log as JSON.
type logLines struct {
	out    io.Writer
	stream string
}

func (l logLines) Write(line []byte) (int, error) {
	return len(line), json.NewEncoder(l.out).Encode(map[string]any{"version": sandboxJSONVersion, "stream": l.stream, "text": string(line)})
}
