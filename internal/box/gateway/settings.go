package gateway

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/tailscale/hujson"

	"boxbuild/internal/agent"
	"boxbuild/internal/files"
)

// maxConfig is Linux's limit for one environment variable.
const maxConfig = 128 << 10

func (e Env) setting(settings agent.Settings, path string) (value string, found bool) {
	config, err := e.readSettings(settings)
	if err != nil || config.Find("/"+path) == nil {
		return "", false
	}
	literal, _ := config.Find("/" + path).Value.(hujson.Literal)
	return literal.String(), true
}

func (e Env) readSettings(settings agent.Settings) (hujson.Value, error) {
	content, err := files.Text([]byte(e.Get(settings.Variable)))
	if err != nil {
		return hujson.Value{}, fmt.Errorf("%s %w", settings.Variable, err)
	}
	content = cmp.Or(strings.TrimSpace(content), "{}")
	if len(content) > maxConfig {
		return hujson.Value{}, fmt.Errorf("%s is over %d KiB: move some of it into the project's %s", settings.Variable, maxConfig>>10, settings.File)
	}
	config, err := hujson.Parse([]byte(content + "\n"))
	if err != nil {
		// The rest of the parser's message quotes the text, which may hold a key.
		position, _, _ := strings.Cut(strings.TrimPrefix(err.Error(), "hujson: "), ":")
		return config, fmt.Errorf("%s is not valid JSON at %s", settings.Variable, position)
	}
	return config, nil
}

// editSettings edits the user's settings in place. Decoding and encoding them
// would sort the keys, and their order decides among an agent's permission rules.
func (e *Env) editSettings(settings agent.Settings, edit func(*hujson.Value) error) error {
	config, err := e.readSettings(settings)
	if err == nil {
		err = edit(&config)
	}
	if err != nil {
		return err
	}
	config.Minimize()
	e.set(settings.Variable, config.String())
	return nil
}

func (e *Env) setSetting(settings agent.Settings, path string, to hujson.ValueTrimmed) error {
	return e.editSettings(settings, func(value *hujson.Value) error {
		for name := range strings.SplitSeq(path, "/") {
			value = member(value, name, &hujson.Object{})
			if value == nil {
				return fmt.Errorf("%s must have an object around %q, for the provider's settings", settings.Variable, name)
			}
		}
		value.Value = to
		return nil
	})
}

// addInstructions has the model read a file, if the agent has a setting for that.
func (e *Env) addInstructions(settings agent.Settings, file string) error {
	if settings.Instructions == "" {
		return nil
	}
	return e.editSettings(settings, func(config *hujson.Value) error {
		found := member(config, settings.Instructions, &hujson.Array{})
		if found == nil {
			return fmt.Errorf("%s must be an object", settings.Variable)
		}
		list, ok := found.Value.(*hujson.Array)
		if !ok {
			return fmt.Errorf("%q in %s must be a list", settings.Instructions, settings.Variable)
		}
		list.Elements = append(list.Elements, hujson.Value{Value: hujson.String(file)})
		return nil
	})
}

// member finds or adds a member of an object. It is nil if v is not an object.
func member(v *hujson.Value, name string, fresh hujson.ValueTrimmed) *hujson.Value {
	object, ok := v.Value.(*hujson.Object)
	if !ok {
		return nil
	}
	// Of two members with one name, the last one wins.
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
