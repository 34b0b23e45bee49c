package project

//go:generate go test -run TestTheSchemaIsCurrent -update

// File is the keys of boxbuild.toml. The tags also make the JSON Schema, and
// the examples that errors show.
type File struct {
	Base     string               `toml:"base" example:"\"debian-13\"" doc:"The system under the box."`
	Agent    AgentEntry           `toml:"agent" example:"\"claude\"" doc:"The coding agent: opencode, opencode2, claude, codex or gemini, with an optional @VERSION, or a table for another."`
	Harness  string               `toml:"harness" example:"\"starter\"" doc:"The agent's configuration: pinned, starter, none, a folder of the project, or a git URL with an optional #ref."`
	Packages map[string][]string  `toml:"packages" example:"[\"NAME\", \"NAME\"]" doc:"What to install above the stock box."`
	Files    map[string]FileEntry `toml:"files" example:"\"box/pip.conf\"" doc:"Files to add, by their path in the image: a path in the project, or a table with a url."`
	Env      map[string]string    `toml:"env" example:"\"VALUE\"" doc:"Variables of the image. They are committed, so they are no place for a secret."`
	Run      Run                  `toml:"run" doc:"How the box runs. Flags and variables win over it."`
	Services map[string]Service   `toml:"services" example:"{ preset = \"postgres\" }" doc:"Servers on the box's localhost, each in a container of its own."`
	Image    Image                `toml:"image" doc:"Where the team shares its image."`
}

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

// Run is [run], in the spelling of the flags. It is not part of the lock.
type Run struct {
	Network        string   `toml:"network" example:"\"allowlist\"" doc:"open, allowlist or none."`
	Allow          []string `toml:"allow" example:"[\"github.com\"]" doc:"In allowlist mode, the hosts to admit: HOST[:PORT] or *.DOMAIN."`
	Join           string   `toml:"join" example:"\"shop_default\"" doc:"In open mode, a network of the engine to join, such as Compose's."`
	Provider       string   `toml:"provider" example:"\"anthropic\"" doc:"The model provider: opencode, anthropic, openai, google, openrouter, ollama or custom[:PROTOCOL]. The default is the agent's usual one."`
	ProviderHeader string   `toml:"provider-header" example:"\"api-key\"" doc:"The header that takes the provider's key, if not the protocol's own."`
	MaxTokens      *int64   `toml:"max-tokens" example:"2000000" doc:"How many tokens a run may use before further model calls are refused."`
	ProviderURL    string   `toml:"provider-url" example:"\"https://models.example.com/v1\"" doc:"The base URL of the model provider."`
	User           string   `toml:"user" example:"\"1000:1000\"" doc:"UID[:GID] to run as, in place of the folder's owner."`
	Runtime        string   `toml:"runtime" example:"\"runsc\"" doc:"One of the engine's OCI runtimes, such as gVisor's runsc."`
	Memory         string   `toml:"memory" example:"\"8g\"" doc:"The memory limit."`
	CPUs           *float64 `toml:"cpus" example:"2" doc:"How many processors the box may use."`
	CPUShares      *int64   `toml:"cpu-shares" example:"512" doc:"The box's weight when processors are contended."`
	Pids           *int64   `toml:"pids" example:"2048" doc:"How many processes and threads the box may have."`
	Ports          []string `toml:"ports" example:"[\"8000\"]" doc:"Ports to publish: [IP:]PORT[:BOXPORT]."`
	Hide           []string `toml:"hide" example:"[\"secrets/\", \"!/.env\"]" doc:"gitignore patterns for files that the box cannot read, beside the secret files that it never can. !PATTERN shows a file."`
	EnvFile        string   `toml:"env-file" example:"\".env.box\"" doc:"An env file of the project, all of whose keys the box gets. It cannot refer to the host's variables."`
	Private        []string `toml:"private" example:"[\"node_modules\", \"~/.cargo\"]" doc:"Folders that the box has its own of, kept in its state: in the workspace, or as ~/PATH."`
	Expendable     []string `toml:"expendable" example:"[\"/outputs/\"]" doc:"gitignore patterns for files that the box may change or delete with no way back. They get no checkpoint."`
	Mounts         []string `toml:"mounts" example:"[\"../datasets:/data:ro\"]" doc:"Further folders of the host: FOLDER:PATH[:ro]."`
}

// Image is [image]. It is not part of the lock.
type Image struct {
	Registry string `toml:"registry" example:"\"registry.example.com/team/box\"" doc:"The repository in which teammates look before they build."`
}
