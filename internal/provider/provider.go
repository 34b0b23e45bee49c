// Package provider holds the model providers, as rows of data.
package provider

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// A Protocol is an API format.
type Protocol string

// The protocols. Each adds its path to a provider's URL.
const (
	Chat      Protocol = "chat"      // OpenAI's /chat/completions
	Responses Protocol = "responses" // OpenAI's /responses
	Messages  Protocol = "messages"  // Anthropic's /messages
	Gemini    Protocol = "gemini"    // Google's /models/MODEL:generateContent
)

// A Provider serves an agent's models.
type Provider struct {
	Name string
	// URL is the base address, including the API's version.
	URL string
	// Version is appended to an address that has no version, as the provider's own clients do.
	Version   string
	Protocols []Protocol
	// Model is a coding model that can call tools, for an agent that has no default of its own for this provider.
	Model string

	KeyVariable string
	// KeyOptional marks a server that may ask for no key.
	KeyOptional bool
	// Keyless is what works with no key, if anything does.
	Keyless string
	// Header is where the gateway puts the key. Empty means where the agent put the placeholder.
	Header string

	// An address that ends in Path has a sibling at SiblingPath: more models, on
	// the same server and with the same key.
	Path, SiblingPath string
	// Sibling is what an agent calls that one.
	Sibling string
	// ProbeRequest asks a free model for one token, which shows whether the provider
	// still serves the agent's version.
	ProbeRequest string
}

var protocols = []Protocol{Chat, Responses, Messages, Gemini}

// Default serves an agent that has no usual provider.
var Default = Provider{
	Name: "opencode", URL: "https://opencode.ai/zen/v1", Protocols: protocols,
	KeyVariable: "OPENCODE_API_KEY", Keyless: "the free models or a login",
	Path: "/zen/v1", SiblingPath: "/zen/go/v1", Sibling: "opencode-go",
	ProbeRequest: `{"model":"big-pickle","max_tokens":1,"messages":[{"role":"user","content":"hi"}]}`,
}

// custom is any other server. "custom:PROTOCOL" says what it speaks.
const custom = "custom"

// All has the providers that boxbuild knows.
var All = []Provider{
	Default,
	{
		Name: "anthropic", URL: "https://api.anthropic.com/v1", Version: "v1", Protocols: []Protocol{Messages},
		Model: "claude-sonnet-5-5", KeyVariable: "ANTHROPIC_API_KEY", Keyless: "a login",
	},
	{
		Name: "openai", URL: "https://api.openai.com/v1", Protocols: []Protocol{Responses, Chat},
		Model: "gpt-6.1-sol", KeyVariable: "OPENAI_API_KEY", Keyless: "a login",
	},
	{
		Name: "google", URL: "https://generativelanguage.googleapis.com/v1beta", Version: "v1beta", Protocols: []Protocol{Gemini},
		Model: "gemini-flash-latest", KeyVariable: "GEMINI_API_KEY", Keyless: "a login",
	},
	{
		Name: "openrouter", URL: "https://openrouter.ai/api/v1", Protocols: []Protocol{Chat, Responses, Messages},
		Model: "~anthropic/claude-sonnet-latest", KeyVariable: "OPENROUTER_API_KEY", Keyless: "a login", Header: "Authorization",
	},
	{
		Name: "ollama", URL: "http://localhost:11434/v1", Version: "v1", Protocols: []Protocol{Chat, Responses, Messages},
		KeyVariable: "OLLAMA_API_KEY", KeyOptional: true, Header: "Authorization",
	},
	{Name: custom, Protocols: protocols, KeyVariable: "BOXBUILD_PROVIDER_KEY", KeyOptional: true},
}

// Names returns the names of [All].
func Names() (names []string) {
	for _, p := range All {
		names = append(names, p.Name)
	}
	return names
}

// Find returns the provider of a name. The empty name is [Default].
func Find(name string) (Provider, error) {
	if name == "" {
		return Default, nil
	}
	base, protocol, narrowed := strings.Cut(name, ":")
	i := slices.IndexFunc(All, func(p Provider) bool { return p.Name == base })
	if i < 0 || narrowed && base != custom {
		return Provider{}, fmt.Errorf("there is no provider %.80q: choose %s", name, strings.Join(Names(), ", "))
	}
	p := All[i]
	if narrowed {
		p.Protocols = []Protocol{Protocol(protocol)}
		if !slices.Contains(protocols, p.Protocols[0]) {
			return Provider{}, fmt.Errorf("there is no protocol %.80q: after %s: choose one of %s", protocol, custom, List(protocols))
		}
	}
	return p, nil
}

// List spells protocols for a message.
func List(protocols []Protocol) string {
	var names []string
	for _, p := range protocols {
		names = append(names, string(p))
	}
	return strings.Join(names, ", ")
}

// At returns the provider at another address. The empty address is its own.
func (p Provider) At(address string) Provider {
	if address == "" {
		return p
	}
	p.URL = address
	if p.Version != "" {
		if root, version := SplitVersion(address); version == "" {
			p.URL = root + "/" + p.Version
		}
	}
	return p
}

var versioned = regexp.MustCompile(`^(.*[^/])/(v\d+(?:alpha|beta)?\d*)$`)

// SplitVersion takes a last part such as "v1" off an address, if it has one.
func SplitVersion(address string) (root, version string) {
	address = strings.TrimRight(address, "/")
	if parts := versioned.FindStringSubmatch(address); parts != nil {
		return parts[1], parts[2]
	}
	return address, ""
}
