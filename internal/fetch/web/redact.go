package web

import "regexp"

var (
	addressInText = regexp.MustCompile("https?://[^\\s`)]+")
	// condaToken is how conda servers take a login: in the path, before the channel.
	condaToken = regexp.MustCompile(`/t/[^/]+/((?:[^/]+/)?conda-forge)`)
)

// RedactAll is [Redact] for each address in another program's output.
func RedactAll(text string) string { return addressInText.ReplaceAllStringFunc(text, Redact) }
