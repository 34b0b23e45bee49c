package contract

import "strings"

// An image's history describes each of its layers. For the agent and for conda's packages, whose
// files do not give their versions, that is how a runtime learns what the image holds.
const (
	// LayerPrefix starts each description.
	LayerPrefix = "boxbuild: "
	// AddedAptLayer follows it for the layer of a team's apt packages.
	AddedAptLayer = "apt: the added packages"
	// CondaLayer follows it for a layer of conda's packages. The agent's has only its release.
	CondaLayer = "conda: "
)

// A Release is a package, or an agent's command, at one version.
type Release struct{ Name, Version string }

// DescribeReleases spells the releases of a layer: "zlib 1.3.1, zstd 1.5.7".
func DescribeReleases(releases ...Release) string {
	var parts []string
	for _, r := range releases {
		parts = append(parts, r.Name+" "+r.Version)
	}
	return strings.Join(parts, ", ")
}

// ReleasesOf is the reverse of [DescribeReleases]. It returns nil for any other description.
func ReleasesOf(description string) (releases []Release) {
	for part := range strings.SplitSeq(description, ", ") {
		words := strings.Fields(part)
		if len(words) != 2 {
			return nil
		}
		releases = append(releases, Release{words[0], words[1]})
	}
	return releases
}
