package export

import (
	"strings"

	"github.com/docker/go-units"

	"boxbuild/internal/fault"
	"boxbuild/internal/text"
)

var (
	podName    = text.Regexp(`^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$`)
	objectName = text.Regexp(`^[a-z0-9]([a-z0-9-]*[a-z0-9])?(\.[a-z0-9]([a-z0-9-]*[a-z0-9])?)*$`)
	notInName  = text.Regexp(`[^a-z0-9]+`)
	// These are the names that both a variable and a Secret's key may have.
	variableName = text.Regexp(`^[A-Za-z_][\w.-]{0,252}$`)
)

// PodName makes a Pod's name of a folder's.
func PodName(folder string) string {
	name := "box-" + strings.Trim(notInName().ReplaceAllString(strings.ToLower(folder), "-"), "-")
	return strings.TrimRight(name[:min(len(name), 63)], "-")
}

// label makes a name one that Kubernetes takes. The hash keeps a_b apart from a-b.
func label(name string) string {
	if podName().MatchString(name) {
		return name
	}
	return notInName().ReplaceAllString(name[:min(len(name), 46)], "-") + "-" + text.ShortHash(name)
}

// Validate refuses what Kubernetes would, in o, in the name of a RuntimeClass, and in those of some variables.
func (o PodOptions) Validate(runtimeClass string, variables []string) error {
	if !podName().MatchString(o.Name) {
		setting := fault.Field("PodOptions.Name")
		if o.Clone {
			setting = fault.Field("PodOptions.Clone")
		}
		return fault.Invalid("%.80q cannot name a Pod: give %s up to 63 lower-case letters, digits and inner hyphens", o.Name, setting)
	}
	for _, n := range []fault.Setting{
		fault.Field("PodOptions.Secret").Is(o.Secret), fault.Field("PodOptions.Secret").Is(o.envSecret()), fault.Field("PodOptions.PullSecret").Is(o.PullSecret),
		fault.Field("PodOptions.StorageClass").Is(o.StorageClass), fault.Field("Spec.Runtime").Is(runtimeClass),
	} {
		if n.Value != "" && (len(n.Value) > 253 || !objectName().MatchString(n.Value)) {
			return fault.Invalid("%.80q cannot name an object of Kubernetes: give %s lower-case letters, digits, and inner hyphens and dots", n.Value, n.Is(""))
		}
	}
	for _, name := range variables {
		if !variableName().MatchString(name) {
			return fault.Invalid("Kubernetes takes no variable named %.80q: start with a letter or _, and go on with letters, digits, _, - and dots", name)
		}
	}
	if o.Storage < units.MiB {
		return fault.Invalid("a claim of %d bytes holds nothing; write it with a unit, as in %s", o.Storage, fault.Field("PodOptions.Storage").Is("20g"))
	}
	return nil
}
