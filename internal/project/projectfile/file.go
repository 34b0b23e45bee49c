package projectfile

import (
	"reflect"
	"slices"
	"sync"

	"boxbuild/internal/settings"
)

//go:generate go test -run TestTheSchemaIsCurrent -update

// File is the keys of boxbuild.toml. The tags also make the JSON Schema, and
// the examples that errors show.
type File struct {
	Base     string               `toml:"base" example:"\"debian-13\"" doc:"The system under the box."`
	Agent    AgentEntry           `toml:"agent" example:"\"claude\"" doc:"The coding agent: opencode, opencode2, claude, codex or gemini, with an optional @VERSION, or a table for another."`
	Harness  string               `toml:"harness" example:"\"starter\"" doc:"The agent's configuration: pinned, starter, none, a folder of the project, or a git URL with an optional #ref."`
	MinAge   string               `toml:"min-age" example:"\"3d\"" doc:"How old a Python, npm or conda release, or an agent, must be to be locked: such as 12h, 3d (the default) or 1w, or 0 for any age."`
	Packages map[string][]string  `toml:"packages" example:"[\"NAME\", \"NAME\"]" doc:"What to install above the stock box."`
	Files    map[string]FileEntry `toml:"files" example:"\"box/pip.conf\"" doc:"Files to add, by their path in the image: a path in the project, or a table with a url."`
	Env      map[string]string    `toml:"env" example:"\"VALUE\"" doc:"Variables of the image. They are committed, so they are no place for a secret."`
	Run      settings.File        `toml:"run" doc:"How the box runs. Flags and variables win over it."`
	Secrets  map[string]Secret    `toml:"secrets" example:"{ hosts = [\"api.example.com\"] }" doc:"Variables whose values stay outside the box, by name. Each value comes from the environment or ./.env."`
	Services map[string]Service   `toml:"services" example:"{ preset = \"postgres\" }" doc:"Servers on the box's localhost, each in a container of its own."`
	Setup    []SetupStep          `toml:"setup" doc:"Commands that prepare the project in the box, when its state is new or a watched file has changed."`
	Audit    Audit                `toml:"audit" doc:"What boxbuild audit lets pass."`
	Image    Image                `toml:"image" doc:"Where the team shares its image."`
}

// fileType is what the file decodes into: File, with the keys of the table of settings in [run].
var fileType = sync.OnceValue(func() reflect.Type {
	fields := slices.Collect(reflect.TypeFor[File]().Fields())
	for i := range fields {
		if fields[i].Name == "Run" {
			fields[i].Type = settings.RunType()
		}
	}
	return reflect.StructOf(fields)
})

// AgentEntry is the value of agent. A string alone is its Name.
type AgentEntry struct {
	Name    string   `toml:"name" example:"\"claude\"" doc:"An agent that boxbuild knows, with an optional @VERSION."`
	Package string   `toml:"package" example:"\"python:aider-chat\"" doc:"The package of another agent, as KIND:NAME."`
	Command string   `toml:"command" example:"\"aider\"" doc:"The program that starts it."`
	State   []string `toml:"state" example:"[\"~/.aider\"]" doc:"Its folders of history and login, which the workspace's state keeps."`
}

// UnmarshalText reads the short form.
func (e *AgentEntry) UnmarshalText(name []byte) error {
	e.Name = string(name)
	return nil
}

// FileEntry is a value of [files]. A string alone is its Path.
type FileEntry struct {
	Path   string `toml:"path" example:"\"box/tool.sh\"" doc:"A file or folder of the project."`
	URL    string `toml:"url" example:"\"https://example.com/tool-{arch}.tar.gz\"" doc:"An address, in which {arch} stands for amd64 or arm64."`
	Member string `toml:"member" example:"\"tool\"" doc:"The file to take out of the archive at url."`
	Mode   string `toml:"mode" example:"\"755\"" doc:"The file's permissions, in octal."`
}

// UnmarshalText reads the short form.
func (e *FileEntry) UnmarshalText(path []byte) error {
	e.Path = string(path)
	return nil
}

// Image is [image]. It is not part of the lock.
type Image struct {
	Registry string `toml:"registry" example:"\"registry.example.com/team/box\"" doc:"The repository in which teammates look before they build."`
}
