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
	"boxbuild/internal/cache"
	"boxbuild/internal/files"
	"boxbuild/internal/lock"
	"boxbuild/internal/project"
	"boxbuild/pins"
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
	flags.BoolVar(&f.fallback, "fallback", fallback, "if a pinned input cannot be had, take the nearest; the image counts as drifted ($BOXBUILD_FALLBACK)")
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
		f.buildClient = build.New(build.Options{
			Offline: f.offline, Builder: f.builder, Notify: a.note, Progress: a.stderr, ProgressMode: f.progress,
		})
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

// lock is the project's, or else the one that is compiled in. It answers its declaration.
func (f *imageFlags) lock(ctx context.Context, a *app) (pins.Lock, error) {
	if p, err := f.projectOfBox(ctx, a); err != nil {
		return pins.Lock{}, err
	} else if p != nil {
		return files.Await(ctx, p.Lock)
	}
	locked := pins.Locked()
	if len(lock.Stale(pins.Declared(), locked)) > 0 {
		return locked, pins.ErrStale
	}
	return locked, nil
}

// projectOfBox refuses a --box that the project has no lock for.
func (f *imageFlags) projectOfBox(ctx context.Context, a *app) (*project.Project, error) {
	p, err := f.project(ctx, a)
	if p != nil && f.boxName != "" && f.boxName != p.Box() {
		return nil, usagef("%s is built on %s, not %s: change its base, or add --file none for the stock box", p.Path, p.Box(), f.boxName)
	}
	return p, err
}

func (f *imageFlags) boxes(ctx context.Context, a *app, choices ...build.Choice) ([]*build.Box, error) {
	locked, err := f.lock(ctx, a)
	if err != nil {
		return nil, err
	}
	return f.boxesOf(ctx, a, locked, choices...)
}

func (f *imageFlags) boxesOf(ctx context.Context, a *app, locked pins.Lock, choices ...build.Choice) (_ []*build.Box, err error) {
	boxes := make([]*build.Box, len(choices))
	for i := 0; i < len(choices) && err == nil; i++ {
		if f.publishing {
			choices[i].Record = a.recorder(ctx, f.opened)
		}
		boxes[i], err = f.client(a).Select(ctx, locked, inProject(f.opened, choices[i]))
		if err == nil && f.opened != nil && len(boxes[i].Drift) == 0 {
			cache.RememberUse(f.opened.Path, choices[i].Harness, boxes[i].Ref, boxes[i].Pins)
		}
	}
	return boxes, err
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

// boxToFind is box for a command that only looks for the image, and should start
// fast. A lock with holes names no image, so the build that follows reports them.
func (f *imageFlags) boxToFind(ctx context.Context, a *app) (*build.Box, error) {
	choice, choiceErr := f.choice()
	if p, err := f.projectOfBox(ctx, a); p != nil && err == nil && choiceErr == nil {
		if locked, err := files.Await(ctx, p.UncheckedLock); err == nil {
			if boxes, err := f.boxesOf(ctx, a, locked, choice); err == nil {
				return boxes[0], nil
			}
		}
	}
	return f.box(ctx, a)
}

// ref names the image that ensure would use. It never builds or pulls.
func (f *imageFlags) ref(ctx context.Context, a *app) (string, error) {
	if f.image != "" {
		return f.image, nil
	}
	ref, _, err := f.refAndAgent(ctx, a)
	return ref, err
}

// refAndAgent pulls an image that was named, since only its label tells its agent.
func (f *imageFlags) refAndAgent(ctx context.Context, a *app) (string, agent.Agent, error) {
	if f.image != "" {
		labels, err := f.labels(ctx, a)
		if err != nil {
			return "", agent.Agent{}, err
		}
		// The runtime refuses an agent that it does not know, with the reason.
		row, _ := agent.FromLabels(labels)
		return f.image, row, nil
	}
	box, err := f.boxToFind(ctx, a)
	if err != nil {
		return "", agent.Agent{}, err
	}
	found := ""
	if f.fallback {
		// Whoever uses the image reports an engine that is missing.
		found, _ = f.client(a).Find(ctx, box)
	}
	return cmp.Or(found, box.Ref), agent.Choice(box.Pins.Agent).Row(), nil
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
