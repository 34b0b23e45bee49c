package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os/signal"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/docker/go-units"
	"github.com/spf13/cobra"

	"boxbuild/internal/box/hostenv"
	"boxbuild/internal/files"
	"boxbuild/internal/text"
	"boxbuild/runtime"
)

func (c *sandboxCLI) inspectCommand() *cobra.Command {
	return c.named(&cobra.Command{
		Use:   "inspect ID",
		Short: "Check a sandbox's health, and show its record",
		Long: `Check a sandbox's health, and show its record. A sandbox that is over its disk
limit is stopped. For a workspace with no sandbox, --json prints null for both.`,
		Example: `  boxbuild sandbox inspect shop
  boxbuild sandbox inspect shop --json | jq .health.memoryBytes`,
	}, func(ctx context.Context, boxes *runtime.Sandboxes, id string) error {
		snapshot, err := boxes.Inspect(ctx, id)
		switch {
		case err != nil:
			return err
		case c.json:
			return c.printJSON(struct {
				Version int `json:"version"`
				runtime.Snapshot
			}{sandboxJSONVersion, snapshot})
		case snapshot.Sandbox == nil:
			return c.printLine(id, "no sandbox")
		}
		return text.Table(c.stdout, nil, snapshotRows(*snapshot.Sandbox, *snapshot.Health))
	})
}

func snapshotRows(box runtime.Sandbox, health runtime.Health) (rows [][]string) {
	add := func(name, format string, args ...any) {
		if value := fmt.Sprintf(format, args...); value != "" {
			rows = append(rows, []string{name, value})
		}
	}
	size := func(bytes int64) string { return units.BytesSize(float64(bytes)) }
	of := func(limit int64, spelled string) string {
		if limit == 0 {
			return "no limit"
		}
		return spelled
	}
	add("workspace", "%s", box.WorkspaceID)
	add("id", "%s", box.ID)
	add("status", "%s", box.Status)
	add("why", "%s", sandboxDetail(box))
	add("running", "%t", box.Running)
	add("created", "%s", box.CreatedAt.Local().Format(time.DateTime))
	if box.StartedAt != nil {
		add("started", "%s", box.StartedAt.Local().Format(time.DateTime))
	}
	if health.Healthy {
		add("health", "healthy")
	} else if box.Running {
		add("health", "%s", health.Problem)
	}
	limits := box.Limits
	add("memory", "%s of %s", size(health.MemoryBytes), of(limits.Memory, size(limits.Memory)))
	add("cpu", "%.2f%%", health.CPUPercent)
	add("disk", "%s of %s", size(health.DiskBytes), size(limits.Disk))
	add("pids", "%d of %s", health.Pids, of(limits.Pids, fmt.Sprint(limits.Pids)))
	if health.OOMKills > 0 {
		add("oom kills", "%d; a larger --memory would prevent them", health.OOMKills)
	}
	add("container", "%s", box.ContainerName)
	add("image", "%s", box.Image)
	add("network", "%s", box.Network)
	if box.Runtime != "" {
		add("runtime", "%s", box.Runtime)
	}
	add("nats", "%s", box.NATSURL)
	for _, repo := range box.Repos {
		add("repo", "%s=%s", repo.Name, repo.Path)
	}
	return rows
}

func (c *sandboxCLI) listCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "list",
		Aliases: []string{"ls"},
		Short:   "List the sandboxes",
		Example: `  boxbuild sandbox list
  boxbuild sandbox list --json | jq -r '.[] | select(.running) | .workspaceId'`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return c.with(cmd.Context(), func(boxes *runtime.Sandboxes) error {
				all, err := boxes.List(cmd.Context())
				if err != nil {
					return err
				}
				return c.printList(all)
			})
		},
	}
}

func (c *sandboxCLI) printList(all []runtime.Sandbox) error {
	records, rows := []sandboxJSON{}, [][]string{}
	for _, box := range all {
		var repos []string
		for _, repo := range box.Repos {
			repos = append(repos, repo.Name)
		}
		records = append(records, sandboxJSON{sandboxJSONVersion, box})
		rows = append(rows, []string{
			box.WorkspaceID, string(box.Status), units.HumanDuration(time.Since(box.CreatedAt)) + " ago", strings.Join(repos, ","), sandboxDetail(box),
		})
	}
	if c.json {
		return c.printJSON(records)
	}
	return text.Table(c.stdout, []string{"WORKSPACE", "STATUS", "CREATED", "REPOS", "WHY"}, rows)
}

func (c *sandboxCLI) eventsCommand() *cobra.Command {
	var opts runtime.EventsOptions
	cmd := &cobra.Command{
		Use:   "events [ID]",
		Short: "Print the events of all sandboxes, or of one workspace, as JSON lines",
		Example: `  boxbuild sandbox events shop
  boxbuild sandbox events --follow --after 1200`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: c.completeID,
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx := cmd.Context()
			if len(args) > 0 {
				opts.WorkspaceID = args[0]
			}
			return c.with(ctx, func(boxes *runtime.Sandboxes) error {
				// Listing records what has happened since anyone last looked.
				if _, err := boxes.List(ctx); err != nil {
					return err
				}
				for event, err := range boxes.Events(ctx, opts) {
					if err == nil {
						err = c.printEvent(event)
					}
					if err != nil {
						return err
					}
				}
				return nil
			})
		},
	}
	cmd.Flags().BoolVarP(&opts.Follow, "follow", "f", false, "wait for more")
	cmd.Flags().Uint64Var(&opts.After, "after", 0, "skip the events up to number `SEQ`")
	return cmd
}

func (c *sandboxCLI) printEvent(event runtime.Event) error {
	return json.NewEncoder(c.stdout).Encode(struct {
		Version int `json:"version"`
		runtime.Event
	}{sandboxJSONVersion, event})
}

func (c *sandboxCLI) monitorCommand() *cobra.Command {
	interval := secondsValue(30 * time.Second)
	var envFiles []string
	cmd := &cobra.Command{
		Use:   "monitor",
		Short: "Watch all sandboxes, and enforce their disk limits",
		Long: `Watch all sandboxes until interrupted: record what happens to them, check their
health, and stop any that is over its disk limit. It prints what happens, and
with --json every event, health checks included.

A sandbox needs no monitor for its network. But a monitor that has a sandbox's
key and secrets, in its own environment or ./.env, is that sandbox's gateway.`,
		Example: `  boxbuild sandbox monitor
  boxbuild sandbox monitor --interval 5s --json`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if interval < secondsValue(time.Second) {
				return usagef("--interval is at least one second")
			}
			keys, err := files.Await(cmd.Context(), func() (hostenv.Lookup, error) { return hostenv.NewLookup(envFiles, nil) })
			if err != nil {
				return err
			}
			opts := runtime.MonitorOptions{Interval: time.Duration(interval), Gateway: runtime.Gateway{Keys: keys}}
			return c.with(cmd.Context(), func(boxes *runtime.Sandboxes) error { return c.monitor(cmd.Context(), boxes, opts) })
		},
	}
	cmd.Flags().Var(&interval, "interval", "time between two health checks of a sandbox")
	cmd.Flags().StringArrayVar(&envFiles, "env-file", nil, "take keys and secrets from `FILE` in place of ./.env")
	return cmd
}

func (c *sandboxCLI) monitor(ctx context.Context, boxes *runtime.Sandboxes, opts runtime.MonitorOptions) error {
	seen, err := boxes.LastSeq(ctx)
	if err != nil {
		return err
	}
	// The reader of the output may leave, and the sandboxes still need their gateway.
	signal.Ignore(syscall.SIGPIPE)
	c.notef("monitoring, with a health check every %v; Ctrl-C ends it", opts.Interval)

	var printing sync.WaitGroup
	defer printing.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	printing.Go(func() {
		// Monitor reports a log that cannot be read.
		for event, err := range boxes.Events(ctx, runtime.EventsOptions{After: seen, Follow: true}) {
			switch {
			case err != nil:
			case c.json:
				_ = c.printEvent(event)
			case event.Type != runtime.EventHealthUpdated:
				what := strings.TrimSuffix(strings.TrimPrefix(string(event.Type), "sandbox_")+": "+event.Reason+event.Error, ": ")
				_ = c.printLine(event.Time.Local().Format(time.TimeOnly)+" "+event.WorkspaceID, what)
			}
		}
	})
	// Being interrupted is how a monitor ends.
	if err := boxes.Monitor(ctx, opts); !errors.Is(err, context.Canceled) {
		return err
	}
	return nil
}
