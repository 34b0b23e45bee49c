package agent

import (
	"fmt"
	"slices"
	"strings"

	"boxbuild/internal/provider"
)

// A Connection is how an agent is pointed at a provider. It is not applied where
// the agent reaches its usual provider directly, at the usual address. The
// provider's own variable has the key in any case.
//
// Values, and the paths of Settings, may hold:
//
//	{name}      the provider's name
//	{url}       its base address, such as https://example.com/v1
//	{root}      that without its version, for an agent that adds one
//	{version}   the version, such as v1
//	{sibling}   the address of the provider's sibling
//	{variable}  the name of the key's variable
//	{key}       that variable's value: the key, or the gateway's placeholder
//
// A value that expands to nothing is not set.
type Connection struct {
	// Provider names the one that it is for. Without it, it is for any that speaks Protocol.
	Provider string
	Protocol provider.Protocol

	Env map[string]string
	// Settings go into the agent's [Settings], by paths such as "a/b/c".
	Settings map[string]string
}

// A Confinement restricts an agent that knows many providers to the one that the user
// chose, whatever its settings say. Values may hold:
//
//	{providers}  a JSON list of the provider's name, and its sibling's
//	{model}      the provider's coding model, if it has one
type Confinement struct {
	// Setting is the key in the agent's [Settings] that takes the list.
	Setting string
	// Env is for every box, and OnlineEnv for one that can reach the provider.
	Env, OnlineEnv map[string]string
	// OnlineDefaults are like OnlineEnv, but the user's own values win.
	OnlineDefaults map[string]string
}

// sdkConnections are for an agent that lists no connections. They set the variables
// that the providers' own SDKs read.
var sdkConnections = []Connection{
	{Protocol: provider.Chat, Env: map[string]string{"OPENAI_BASE_URL": "{url}", "OPENAI_API_KEY": "{key}"}},
	{Protocol: provider.Responses, Env: map[string]string{"OPENAI_BASE_URL": "{url}", "OPENAI_API_KEY": "{key}"}},
	{Protocol: provider.Messages, Env: map[string]string{"ANTHROPIC_BASE_URL": "{root}", "ANTHROPIC_API_KEY": "{key}"}},
	{Protocol: provider.Gemini, Env: map[string]string{"GOOGLE_GEMINI_BASE_URL": "{root}", "GEMINI_API_KEY": "{key}"}},
}

// Connection returns the first of the agent's connections that suits p.
func (a Agent) Connection(p provider.Provider) (Connection, error) {
	connections := a.Connections
	if connections == nil {
		connections = sdkConnections
	}
	indexFor := func(p provider.Provider) int {
		return slices.IndexFunc(connections, func(c Connection) bool {
			return c.Provider == p.Name || c.Provider == "" && slices.Contains(p.Protocols, c.Protocol)
		})
	}
	if i := indexFor(p); i >= 0 {
		return connections[i], nil
	}
	var spoken []provider.Protocol
	for _, c := range connections {
		if c.Provider == "" {
			spoken = append(spoken, c.Protocol)
		}
	}
	var others []string
	for _, other := range provider.All {
		if indexFor(other) >= 0 {
			others = append(others, other.Name)
		}
	}
	return Connection{}, fmt.Errorf("%s cannot use the provider %s: it speaks the protocol %s, and the provider %s; choose %s",
		a.Name, p.Name, provider.List(spoken), provider.List(p.Protocols), strings.Join(others, ", "))
}
