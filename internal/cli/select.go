package cli

import (
	"cmp"
	"context"
	"errors"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"boxbuild/internal/build"
	"boxbuild/internal/engine"
	"boxbuild/internal/relock"
	"boxbuild/pins"
)

// imageFlags select an image, and say how to build it if it is missing.
type imageFlags struct {
	boxName, harness, platform string
	buildArgs                  []string
	fallback, offline          bool
	// image names a ready image in place of all the above.
	image string
	builderFlags

	// badSetting is reported only by a command that would have used it.
	badSetting error
	buildSite  *build.Site
}

// add declares the flags that select an image, --image among them.
func (f *imageFlags) add(cmd *cobra.Command) {
	f.addChoice(cmd)
	f.builderFlags.add(cmd)
	cmd.Flags().StringVar(&f.image, "image", os.Getenv("BOXBUILD_IMAGE"),
		"use the ready image `REF`, pulled if it is missing ($BOXBUILD_IMAGE)")
}

func (f *imageFlags) addChoice(cmd *cobra.Command) {
	fallback, err := strconv.ParseBool(cmp.Or(os.Getenv("BOXBUILD_FALLBACK"), "0"))
	if err != nil {
		f.badSetting = usagef("BOXBUILD_FALLBACK is %q: set it to 1 or 0", os.Getenv("BOXBUILD_FALLBACK"))
	}
	flags := cmd.Flags()
	flags.StringVar(&f.boxName, "box", cmp.Or(os.Getenv("BOXBUILD_BOX_NAME"), pins.DefaultBox),
		"the box's `NAME`: debian-13 or ubuntu-24.04 ($BOXBUILD_BOX_NAME)")
	flags.StringVar(&f.harness, "harness", "", "opencode's configuration: pinned (default), starter, none, a `DIR` or a git URL[#REF] ($BOXBUILD_HARNESS)")
	flags.StringVar(&f.platform, "platform", "", "linux/amd64 or linux/arm64 (default: the engine's own)")
	flags.StringArrayVar(&f.buildArgs, "build-arg", nil, "override OPENCODE_VERSION or HARNESS_REF, as `KEY=VALUE`; the image counts as drifted")
	flags.BoolVar(&f.fallback, "fallback", fallback, "if a pinned input cannot be had, take the nearest; the image counts as drifted ($BOXBUILD_FALLBACK)")
	flags.BoolVar(&f.offline, "offline", false, "use only the download cache, which 'boxbuild pins fetch' fills")
	completeWith(cmd, "box", "debian-13", "ubuntu-24.04")
	completeWith(cmd, "platform", string(pins.AMD64), string(pins.ARM64))
	_ = cmd.RegisterFlagCompletionFunc("harness", cobra.FixedCompletions([]string{"pinned", "starter", "none"}, cobra.ShellCompDirectiveDefault))
}

func completeWith(cmd *cobra.Command, flag string, values ...string) {
	_ = cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp))
}

func (f *imageFlags) site(a *app) *build.Site {
	if f.buildSite == nil {
		f.buildSite = &build.Site{Offline: f.offline, Notify: a.note}
	}
	return f.buildSite
}

// platforms are those of --platform, else the engine's, else this machine's.
func (f *imageFlags) platforms(ctx context.Context, a *app, askEngine bool) ([]pins.Platform, error) {
	names := f.platform
	if names == "" && askEngine {
		client, err := a.engine(ctx)
		if err == nil {
			names, err = client.Platform(ctx)
		}
		if err != nil && !errors.Is(err, engine.ErrUnavailable) {
			return nil, err
		}
	}
	var platforms []pins.Platform
	for name := range strings.SplitSeq(cmp.Or(names, "linux/"+runtime.GOARCH), ",") {
		platform := pins.Platform(strings.TrimSuffix(strings.TrimSpace(name), "/v8"))
		if !slices.Contains(pins.Platforms(), platform) {
			return nil, usagef("no locks for the platform %q: use --platform %s or %s", name, pins.AMD64, pins.ARM64)
		}
		if !slices.Contains(platforms, platform) {
			platforms = append(platforms, platform)
		}
	}
	return platforms, nil
}

func (f *imageFlags) choice(platform pins.Platform) (build.Choice, error) {
	// The variable is no flag default, which --help would print with its credentials.
	choice := build.Choice{Harness: cmp.Or(f.harness, os.Getenv("BOXBUILD_HARNESS"), "pinned"), BuildArgs: map[string]string{}}
	for _, arg := range f.buildArgs {
		key, value, ok := strings.Cut(arg, "=")
		if !ok {
			// As with docker, a bare name takes its value from the environment.
			value = os.Getenv(key)
		}
		choice.BuildArgs[key] = value
	}
	if err := relock.CheckBuildArgs(choice.BuildArgs); err != nil {
		return choice, usageError{err}
	}
	if _, ok := choice.BuildArgs["HARNESS_REF"]; ok && choice.Harness != "pinned" {
		return choice, usagef("HARNESS_REF is a commit of the pinned harness, but another harness is chosen: add --harness pinned, or use --harness URL#REF")
	}
	box, err := pins.Lookup(f.boxName, platform)
	if err != nil && !errors.Is(err, pins.ErrStale) {
		return choice, usageError{err}
	}
	choice.Box = box
	return choice, cmp.Or(f.badSetting, err)
}

// single is the choice for a command that works on one platform.
func (f *imageFlags) single(ctx context.Context, a *app) (build.Choice, error) {
	platforms, err := f.platforms(ctx, a, true)
	if err != nil {
		return build.Choice{}, err
	}
	if len(platforms) > 1 {
		return build.Choice{}, usagef("this command takes one --platform")
	}
	return f.choice(platforms[0])
}

func (f *imageFlags) plan(ctx context.Context, a *app) (*build.Plan, error) {
	choice, err := f.single(ctx, a)
	if err != nil {
		return nil, err
	}
	return f.site(a).Plan(ctx, choice)
}

// box is the locked box with the chosen harness: what an image without drift
// holds. It never builds.
func (f *imageFlags) box(ctx context.Context, a *app) (pins.Box, error) {
	choice, err := f.single(ctx, a)
	if err != nil {
		return pins.Box{}, err
	}
	choice.BuildArgs = nil
	plan, err := f.site(a).Plan(ctx, choice)
	if err != nil {
		return pins.Box{}, err
	}
	return plan.Box, nil
}
