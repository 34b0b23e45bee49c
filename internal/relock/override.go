package relock

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"boxbuild/internal/lockcheck"
	"boxbuild/pins"
)

// Override returns the box with OPENCODE_VERSION or HARNESS_REF replaced, as
// --build-arg asks. A value that is already the pin changes nothing, and
// like a full commit id it needs no network.
func Override(ctx context.Context, box pins.Box, buildArgs map[string]string, env Env) (pins.Box, error) {
	if err := CheckBuildArgs(buildArgs); err != nil {
		return pins.Box{}, err
	}
	var err error
	if value, ok := buildArgs[lockcheck.OpencodePin]; ok {
		version := pins.OpencodeVersion(strings.TrimPrefix(value, "v"))
		if version != box.Opencode.Version {
			if box.Opencode, _, err = env.lockOpencode(ctx, version, box.Platform, true); err != nil {
				return pins.Box{}, err
			}
		}
	}
	if value, ok := buildArgs[lockcheck.HarnessPin]; ok {
		ref := strings.ToLower(value)
		if !strings.HasPrefix(box.Harness.Commit, ref) {
			if box.Harness.Commit, err = env.fullCommit(ctx, box.Harness.Repository, ref); err != nil {
				return pins.Box{}, err
			}
		}
	}
	return box, nil
}

// CheckBuildArgs finds the mistakes of usage in --build-arg, with no network.
func CheckBuildArgs(buildArgs map[string]string) error {
	for _, key := range slices.Sorted(maps.Keys(buildArgs)) {
		switch value := buildArgs[key]; key {
		case lockcheck.OpencodePin:
			if !npmVersion.MatchString(strings.TrimPrefix(value, "v")) {
				return fmt.Errorf("--build-arg %s takes an exact version such as 1.18.34, not %q", key, value)
			}
		case lockcheck.HarnessPin:
			if !commitPrefix.MatchString(strings.ToLower(value)) {
				return fmt.Errorf("--build-arg %s takes a commit id of 7 to 40 hex digits, not %q", key, value)
			}
		default:
			return fmt.Errorf("--build-arg takes %s or %s, not %q; for other pins, edit pins/declaration.go",
				lockcheck.OpencodePin, lockcheck.HarnessPin, key)
		}
	}
	return nil
}
