package pins

// Fix asks that a package be locked at a version or above, wherever the box has it.
type Fix struct {
	// Kind is KindPython, KindNPM, KindConda or KindAgent.
	Kind Kind `json:"kind"`
	// Name is the package's, as its [Artifact] has it. For the agent it is that of [Agent].
	Name    string `json:"name"`
	Version string `json:"version"`
}

// String spells the fix as `boxbuild pins update --fix` reads it: "python:urllib3@2.6.0", or "agent:claude@2.1.0".
func (f Fix) String() string {
	kind := string(f.Kind)
	if f.Kind == KindAgent {
		kind = "agent"
	}
	return kind + ":" + f.Name + "@" + f.Version
}
