package standalone

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"path/filepath"
	"reflect"
	"strings"
	"time"

	"boxbuild/internal/box/contract"
	"boxbuild/internal/box/gateway"
	"boxbuild/internal/box/helper"
	"boxbuild/internal/fault"
	"boxbuild/internal/wait"
)

const (
	// pollInterval is short, since an editor's box waits while its keys are not seen.
	pollInterval = 100 * time.Millisecond
	ledgerName   = "tokens.json"
)

// Options say where a gateway finds its files, and where it reports.
type Options struct {
	// Config, Keys and State are the folders that contract.GatewayConfig, GatewayKeys and GatewayState describe.
	Config, Keys, State string
	// Log receives the JSON lines.
	Log io.Writer
	// Note receives the messages for people, and the summary at the end. Calls do not overlap.
	Note  func(string)
	Namer fault.Namer
	// AllowCommand starts the command that a refusal names, if there is no keeper.
	AllowCommand string
	// HasKeeper makes the gateway take entries from [JoinKeeper], and end with that.
	HasKeeper bool

	// moveListeners, if set, lets a test run the relay outside a box.
	moveListeners func([]helper.Listener) []helper.Listener
}

// runner has what lasts from one set of inputs to the next.
type runner struct {
	Options
	succession gateway.Succession
	// last is the newest gateway, or nil.
	last     *gateway.Gateway
	allowed  allowlist
	refusals refusalQueue
}

// Run serves one box until ctx ends, and follows changes of the settings and the keys. It
// fails if it cannot start, but waits for missing keys. After that, it serves nothing while anything is wrong.
func Run(ctx context.Context, opts Options) error {
	r := &runner{Options: opts}
	defer r.summarize()
	ctx, end := context.WithCancel(ctx)
	defer end()
	if opts.HasKeeper {
		listener, err := net.Listen("unix", filepath.Join(opts.Keys, keeperSocket))
		if err != nil {
			return fmt.Errorf("cannot listen for the keeper: %w", err)
		}
		r.refusals = make(refusalQueue, queuedRefusals)
		go func() {
			// The box ends with its keeper, and the keys must not outlast them.
			defer end()
			r.serveKeeper(ctx, listener)
		}()
	}
	started, said := false, ""
	for {
		err := r.serve(ctx)
		_, ofKeys := errors.AsType[keysError](err)
		switch {
		case ctx.Err() != nil:
			return nil
		case err == nil:
			started, said = true, ""
			r.Note("the settings or the keys have changed")
			continue
		case !started && !ofKeys:
			return err
		}
		if message := r.Namer.Error(err); message != said {
			said = message
			r.Note("not serving the box until this is fixed: " + message)
		}
		wait.For(ctx, pollInterval)
	}
}

// serve serves the box until ctx ends or the inputs change. It fails only before it has begun.
func (r *runner) serve(ctx context.Context) error {
	in, err := readInputs(r.Config, r.Keys)
	if err != nil {
		return err
	}
	l := &link{relay: in.settings.Relay, sameNetwork: in.settings.SameNetwork, probes: probePorts(in.settings), note: r.Note, moveListeners: r.moveListeners}
	// A box that finds them closed takes that for its policy, so they are open whenever the link is.
	closeProbes, err := listenForProbes(l.probes)
	if err != nil {
		return err
	}
	defer closeProbes()
	if in.settings.Network.NeedsGateway() {
		if l.gateway, err = r.newGateway(in); err != nil {
			return err
		}
		defer l.gateway.Close()
		r.last = l.gateway
		if err := r.allowed.applyTo(l.gateway); err != nil {
			return err
		}
	}

	ctx, cancel := context.WithCancel(ctx)
	go func() {
		defer cancel()
		for wait.For(ctx, pollInterval) {
			if now, err := readInputs(r.Config, r.Keys); err != nil || !reflect.DeepEqual(now, in) {
				return
			}
		}
	}()
	l.keep(ctx)
	return nil
}

func (r *runner) newGateway(in inputs) (*gateway.Gateway, error) {
	config, err := in.settings.Network.GatewayConfig(func(name string) string { return in.keys[name] }, in.logins)
	if err != nil {
		return nil, err
	}
	config.Log, config.Namer, config.Contact = r.Log, r.Namer, r.refusals.add
	config.Container = &gateway.Container{Host: in.settings.Host, Proxies: in.keys, FixedAllowlist: !r.HasKeeper}
	if !r.HasKeeper {
		config.AllowCommand = r.AllowCommand
	}
	config.IndexProxy = in.keys[IndexProxyKey]
	config.CAFiles = []string{filepath.Join(r.Config, contract.GatewayCertificates)}
	config.Ledger = gateway.FileLedger{Path: filepath.Join(r.State, ledgerName), Repair: "create the gateway anew, which starts a new count"}
	config.Succession = &r.succession
	return gateway.New(config)
}

func (r *runner) summarize() {
	if r.last == nil {
		return
	}
	if summary := strings.TrimSpace(r.last.Summary() + "\n" + r.last.Totals()); summary != "" {
		r.Note(summary)
	}
}
