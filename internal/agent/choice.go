package agent

import (
	"cmp"
	"fmt"
	"io/fs"
	"strings"

	"boxbuild/internal/box/contract"
	"boxbuild/internal/text"
)

// A Choice is a pins.Agent.
type Choice struct {
	Name    string
	Command string
	State   []string
}

const maxStateFolders = 20

var (
	exactVersion = text.Regexp(`^\d{1,9}\.\d{1,9}\.\d{1,9}(-[0-9A-Za-z.-]{1,80})?$`)
	commandName  = text.Regexp(`^\w[\w.+-]{0,79}$`)
	stateFolder  = text.Regexp(`^~/[\w.@+/-]{1,200}$`)
)

// IsVersion reports whether s is an exact version, such as "1.18.34".
func IsVersion(s string) bool { return exactVersion().MatchString(s) }

// Names returns the names of [All].
func Names() (names []string) {
	for _, a := range All {
		names = append(names, a.Name)
	}
	return names
}

// Find returns the chosen agent, and its version if the choice has one.
func (c Choice) Find() (a Agent, version string, err error) {
	if c.Command != "" {
		return Agent{Name: c.Command, Command: c.Command, State: c.State}, "", c.checkCustom()
	}
	name, version, versioned := strings.Cut(cmp.Or(c.Name, Default.Name), "@")
	version = strings.TrimPrefix(version, "v")
	major, _, _ := strings.Cut(version, ".")
	for _, row := range All {
		if row.Command == name && row.Major == major || row.Name == name && a.Name == "" {
			a = row
		}
	}
	switch {
	case a.Name == "":
		return Default, "", fmt.Errorf("there is no agent %.80q: choose %s, or declare your own in boxbuild.toml", name, strings.Join(Names(), ", "))
	case !versioned || version == a.Major && version != "":
		return a, "", nil
	case !IsVersion(version):
		return a, "", fmt.Errorf("the agent %.80q needs an exact version after the @, or no @ for the default", c.Name)
	}
	return a, version, nil
}

// Row returns the agent of a choice that has been validated.
func (c Choice) Row() Agent {
	a, _, _ := c.Find()
	return a
}

func (c Choice) checkCustom() error {
	switch {
	case c.Name != "":
		return fmt.Errorf("an agent has a name (%.80q) or a command, not both", c.Name)
	case !commandName().MatchString(c.Command):
		return fmt.Errorf("the agent's command %.80q must be one program's name, with no folder and no arguments", c.Command)
	case len(c.State) > maxStateFolders:
		return fmt.Errorf("the agent's %d state folders are over the limit of %d", len(c.State), maxStateFolders)
	}
	for _, folder := range c.State {
		if !stateFolder().MatchString(folder) || !fs.ValidPath(folder) {
			return fmt.Errorf("the agent's state folder %.80q must be in the home folder, as \"~/.%s\" does", folder, c.Command)
		}
	}
	return nil
}

const customPrefix = "custom:"

// Labels tell the runtime which agent an image has. An image without them has [Default].
func (a Agent) Labels() map[string]string {
	switch {
	case a.Custom():
		return map[string]string{contract.LabelAgent: customPrefix + a.Command, contract.LabelAgentState: strings.Join(a.State, " ")}
	case a.Name == Default.Name:
		return nil
	}
	return map[string]string{contract.LabelAgent: a.Name}
}

// FromLabels returns the agent of an image.
func FromLabels(labels map[string]string) (Agent, error) {
	c := Choice{Name: labels[contract.LabelAgent]}
	if command, ok := strings.CutPrefix(c.Name, customPrefix); ok {
		c = Choice{Command: command, State: strings.Fields(labels[contract.LabelAgentState])}
	}
	a, _, err := c.Find()
	return a, err
}
