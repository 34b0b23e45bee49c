package cli

import (
	"cmp"
	"context"
	"os"
	"slices"
	"strings"

	"github.com/containerd/errdefs"
	"github.com/spf13/cobra"

	"boxbuild/build"
	"boxbuild/internal/agent"
	"boxbuild/pins"
	"boxbuild/project"
	"boxbuild/runtime"
)

// imageFlags select an image, and say how to build it if it is missing.
type imageFlags struct {
	// cloned says that the box gets no folder of the host.
	cloned                            bool
	boxName, agent, harness, platform string
	buildArgs                         []string
	fallback, offline                 bool
	// publishing says that the image is pushed, which alone writes its digest into the lock.
	publishing bool
	// image names a ready image in place of all the above.
	image string
	builderFlags
	projectFlag

	// badSetting is reported only by a command that would have used it.
	badSetting  error
	buildClient *build.Client
}

// add declares the flags that select an image, --image among them.
func (f *imageFlags) add(cmd *cobra.Command) {
	f.addChoice(cmd)
	f.builderFlags.add(cmd)
	cmd.Flags().StringVar(&f.image, "image", os.Getenv("BOXBUILD_IMAGE"),
		"use the ready image `REF`, pulled if it is missing ($BOXBUILD_IMAGE)")
}

func (f *imageFlags) addChoice(cmd *cobra.Command) {
	fallback, err := boolVariable("BOXBUILD_FALLBACK")
	f.badSetting = err
	f.addFile(cmd)
	flags := cmd.Flags()
	flags.StringVar(&f.boxName, "box", os.Getenv("BOXBUILD_BOX_NAME"),
		"the stock box's `NAME`: debian-13 (default) or ubuntu-24.04 ($BOXBUILD_BOX_NAME)")
	flags.StringVar(&f.agent, "agent", "", "the agent, as `NAME`[@VERSION]: "+strings.Join(agent.Names(), ", "))
	flags.StringVar(&f.harness, "harness", "", agentName+"'s configuration: pinned (default), starter, none, a `DIR` or a git URL[#REF] ($BOXBUILD_HARNESS)")
	flags.StringVar(&f.platform, "platform", "", "linux/amd64 or linux/arm64 (default: the engine's own)")
	flags.StringArrayVar(&f.buildArgs, "build-arg", nil, "override "+agent.Default.VersionPin+" or HARNESS_REF, as `KEY=VALUE`; the image counts as drifted")
	flags.BoolVar(&f.fallback, "fallback", fallback, "if a pinned input is not available, take the nearest; the image counts as drifted ($BOXBUILD_FALLBACK)")
	flags.BoolVar(&f.offline, "offline", false, "use only the download cache, which 'boxbuild pins fetch' fills")
	completeWith(cmd, "agent", agent.Names()...)
	completeWith(cmd, "box", "debian-13", "ubuntu-24.04")
	completeWith(cmd, "platform", string(pins.AMD64), string(pins.ARM64))
	_ = cmd.RegisterFlagCompletionFunc("harness", cobra.FixedCompletions([]string{"pinned", "starter", "none"}, cobra.ShellCompDirectiveDefault))
}

func completeWith(cmd *cobra.Command, flag string, values ...string) {
	_ = cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp))
}

// client is made once the flags are parsed.
func (f *imageFlags) client(a *app) *build.Client {
	if f.buildClient == nil {
		f.buildClient = f.newClient(a, f.offline)
	}
	return f.buildClient
}

// The variable is no flag default, which --help would print with its credentials.
func (f *imageFlags) harnessChoice() string { return cmp.Or(f.harness, os.Getenv("BOXBUILD_HARNESS")) }

// choices has one for each of --platform. With none, the platform is left open.
func (f *imageFlags) choices() (choices []build.Choice, err error) {
	choice := build.Choice{Box: f.boxName, Agent: f.agent, Harness: f.harnessChoice(), Overrides: map[string]string{}, Fallback: f.fallback}
	for _, arg := range f.buildArgs {
		key, value, ok := strings.Cut(arg, "=")
		if !ok {
			// As with docker, a bare name takes its value from the environment.
			value = os.Getenv(key)
		}
		choice.Overrides[key] = value
	}
	for name := range strings.SplitSeq(f.platform, ",") {
		choice.Platform = pins.Platform(strings.TrimSuffix(strings.TrimSpace(name), "/v8"))
		if f.platform != "" && !slices.Contains(pins.Platforms(), choice.Platform) {
			return nil, usagef("no locks for the platform %q: use --platform %s or %s", name, pins.AMD64, pins.ARM64)
		}
		if !slices.ContainsFunc(choices, func(c build.Choice) bool { return c.Platform == choice.Platform }) {
			choices = append(choices, choice)
		}
	}
	if f.progress != "" && !slices.Contains(progressModes, f.progress) {
		return nil, usagef("--progress %q: use one of %s", f.progress, strings.Join(progressModes, ", "))
	}
	return choices, f.badSetting
}

// choice is for a command that works on one platform.
func (f *imageFlags) choice() (build.Choice, error) {
	choices, err := f.choices()
	if err != nil {
		return build.Choice{}, err
	}
	if len(choices) > 1 {
		return build.Choice{}, usagef("this command takes one --platform")
	}
	return choices[0], nil
}

func (f *imageFlags) boxes(ctx context.Context, a *app, choices ...build.Choice) ([]*build.Box, error) {
	p, err := f.project(ctx, a)
	if err != nil {
		return nil, err
	}
	boxes := make([]*build.Box, len(choices))
	for i, choice := range choices {
		if f.publishing {
			choice.Record = p.Recorder(ctx)
		}
		if boxes[i], err = p.Select(ctx, f.client(a), choice); err != nil {
			return nil, err
		}
	}
	return boxes, nil
}

func (f *imageFlags) box(ctx context.Context, a *app) (*build.Box, error) {
	choice, err := f.choice()
	if err != nil {
		return nil, err
	}
	boxes, err := f.boxes(ctx, a, choice)
	if err != nil {
		return nil, err
	}
	return boxes[0], nil
}

// imageOptions leaves the other flags unchecked if there is an --image.
func (f *imageFlags) imageOptions() (project.ImageOptions, error) {
	if f.image != "" {
		return project.ImageOptions{Ready: f.image}, nil
	}
	choice, err := f.choice()
	return project.ImageOptions{Choice: choice}, err
}

// find names the image and its agent. It never builds or pulls, so the agent of an --image is zero.
func (f *imageFlags) find(ctx context.Context, a *app, p *project.Project) (string, pins.Agent, error) {
	opts, err := f.imageOptions()
	if err != nil {
		return "", pins.Agent{}, err
	}
	return p.FindImage(ctx, f.client(a), opts)
}

// buildOnDemand calls start, which makes a box of *spec, and builds if that finds no image.
func (f *imageFlags) buildOnDemand(ctx context.Context, a *app, p *project.Project, spec *runtime.Spec, start func() error) error {
	opts, err := f.imageOptions()
	if err != nil {
		return err
	}
	return p.BuildOnDemand(ctx, f.client(a), opts, spec, start)
}

// findWithAgent pulls an --image, since only its label tells its agent.
func (f *imageFlags) findWithAgent(ctx context.Context, a *app, p *project.Project) (string, agent.Agent, error) {
	if f.image == "" {
		ref, locked, err := f.find(ctx, a, p)
		if err != nil {
			return "", agent.Agent{}, err
		}
		return ref, agent.Choice(locked).Row(), nil
	}
	labels, err := f.labels(ctx, a)
	if err != nil {
		return "", agent.Agent{}, err
	}
	// The runtime refuses an agent that it does not know, with the reason.
	row, _ := agent.FromLabels(labels)
	return f.image, row, nil
}

// labels are those of the image that was named.
func (f *imageFlags) labels(ctx context.Context, a *app) (map[string]string, error) {
	engine, err := a.engine(ctx)
	// The runtime refuses to mount a folder on a remote engine, which is to cost no pull.
	if err != nil || engine.Remote() && !f.cloned {
		return nil, err
	}
	image, err := engine.ImageInspect(ctx, f.image)
	if errdefs.IsNotFound(err) {
		if err = f.client(a).Pull(ctx, f.image); err == nil {
			image, err = engine.ImageInspect(ctx, f.image)
		}
	}
	if err != nil || image.Config == nil {
		return nil, err
	}
	return image.Config.Labels, nil
}

// ensure returns an image that the engine has, after a build or a pull if need be.
func (f *imageFlags) ensure(ctx context.Context, a *app) (string, error) {
	if f.image != "" {
		return f.image, f.client(a).Pull(ctx, f.image)
	}
	box, err := f.box(ctx, a)
	if err != nil {
		return "", err
	}
	return f.client(a).Ensure(ctx, box)
}
