package provider

import (
	"net/url"
	"slices"

	"boxbuild/internal/glob"
)

// otherModelHosts are patterns for the services that agents can use in place of a provider in [All].
var otherModelHosts = []string{
	"chatgpt.com", "cloudcode-pa.googleapis.com", "*.githubcopilot.com",
	"*aiplatform.googleapis.com", "aiplatform.*.rep.googleapis.com",
	"bedrock-runtime*.amazonaws.com", "bedrock-mantle.*.api.aws", "aws-external-anthropic.*.api.aws",
	"*.openai.azure.com", "*.services.ai.azure.com", "*.api.openai.com",
}

// ServesModels reports whether a host's name is known to be that of a paid model service.
func ServesModels(host string) bool {
	return glob.MatchesAny(otherModelHosts, host) || slices.ContainsFunc(All, func(p Provider) bool {
		u, err := url.Parse(p.URL)
		return err == nil && !p.KeyOptional && u.Host == host
	})
}
