package gateway

import (
	"fmt"
	"strings"

	"github.com/tailscale/hujson"
)

// configVariable holds configuration that opencode lays over all its files.
const configVariable = "OPENCODE_CONFIG_CONTENT"

// maxConfig is Linux's limit for one environment variable.
const maxConfig = 128 << 10

// SetsProvider reports whether the user's own opencode configuration gives the
// provider an address.
func (e Env) SetsProvider() bool {
	config, err := e.opencodeConfig()
	return err == nil && (config.Find("/provider/opencode/options/baseURL") != nil ||
		config.Find("/provider/opencode-go/options/baseURL") != nil)
}

func (e Env) opencodeConfig() (hujson.Value, error) {
	content := strings.TrimSpace(strings.TrimPrefix(e.Get(configVariable), "\ufeff"))
	if content == "" {
		content = "{}"
	}
	if len(content) > maxConfig {
		return hujson.Value{}, fmt.Errorf("%s is over %d KiB: move some of it into the project's opencode.json", configVariable, maxConfig>>10)
	}
	config, err := hujson.Parse([]byte(content + "\n"))
	if err != nil {
		// The rest of the parser's message quotes the text, which may hold a key.
		position, _, _ := strings.Cut(strings.TrimPrefix(err.Error(), "hujson: "), ":")
		return config, fmt.Errorf("%s is not valid JSON at %s", configVariable, position)
	}
	return config, nil
}

// configureOpencode edits the user's configuration in place. Decoding and
// encoding it would sort the keys, and their order decides among opencode's
// permission rules. An empty goURL or instructions is left out.
func (e *Env) configureOpencode(baseURL, goURL, instructions string) error {
	config, err := e.opencodeConfig()
	if err != nil {
		return err
	}
	if err := setBaseURL(&config, "opencode", baseURL); err != nil {
		return err
	}
	// Naming a provider makes opencode offer its models, which need a key.
	if goURL != "" && e.Get(KeyVariable) != "" {
		if err := setBaseURL(&config, "opencode-go", goURL); err != nil {
			return err
		}
	}
	if instructions != "" {
		list, ok := member(&config, "instructions", &hujson.Array{}).Value.(*hujson.Array)
		if !ok {
			return fmt.Errorf(`"instructions" in %s must be a list`, configVariable)
		}
		list.Elements = append(list.Elements, hujson.Value{Value: hujson.String(instructions)})
	}
	config.Minimize()
	e.set(configVariable, config.String())
	return nil
}

func setBaseURL(value *hujson.Value, provider, address string) error {
	for _, name := range []string{"provider", provider, "options", "baseURL"} {
		if value = member(value, name, &hujson.Object{}); value == nil {
			return fmt.Errorf("%s must have an object around %q, for the provider's address", configVariable, name)
		}
	}
	value.Value = hujson.String(address)
	return nil
}

// member finds or adds a member of an object. It is nil if v is no object.
func member(v *hujson.Value, name string, fresh hujson.ValueTrimmed) *hujson.Value {
	object, ok := v.Value.(*hujson.Object)
	if !ok {
		return nil
	}
	// Of two members with one name, the last counts.
	for i := len(object.Members) - 1; i >= 0; i-- {
		if key, _ := object.Members[i].Name.Value.(hujson.Literal); key.String() == name {
			return &object.Members[i].Value
		}
	}
	object.Members = append(object.Members, hujson.ObjectMember{
		Name:  hujson.Value{Value: hujson.String(name)},
		Value: hujson.Value{Value: fresh},
	})
	return &object.Members[len(object.Members)-1].Value
}
