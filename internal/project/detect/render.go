package detect

import (
	"encoding/json"
	"fmt"
	"strings"
)

// File is the project's first boxbuild.toml.
func (f *Findings) File() string {
	var b strings.Builder
	b.WriteString(`# This project's box. Commit this file and boxbuild.lock.
# Add to it with 'boxbuild add apt:tree', or edit it and run 'boxbuild pins update'.

[packages]
# apt, python (tools), npm, and conda (any toolchain, from conda-forge)
`)
	if len(f.Toolchains) > 0 {
		b.WriteString("conda = [\n")
		for _, t := range f.Toolchains {
			fmt.Fprintf(&b, "  %s, # from %s\n", quote(t.Spec()), t.Source)
		}
		b.WriteString("]\n")
	}
	b.WriteString(`
[run]
# The box cannot read untracked env files, keys and credentials. These
# gitignore patterns hide more, and one that starts with ! shows a file.
hide = []
# To give the box the values of an env file:
# env-file = ".env.box"
`)
	if f.OwnModules {
		b.WriteString(`# In the box these folders are private volumes, kept between runs.
private = ["node_modules"]
`)
	}
	b.WriteString(`# The box reaches its model, package registries and git remotes. To add hosts:
# allow = ["example.com", "GET docs.python.org"]

# To let the box use a token that it cannot read:
# [secrets.GH_TOKEN]
# hosts = ["github.com", "api.github.com"]
`)
	return b.String()
}

// quote writes a TOML string, which is JSON's but that it may not hold DEL.
func quote(s string) string {
	quoted, _ := json.Marshal(s) // a string always marshals
	return strings.ReplaceAll(string(quoted), "\x7f", `\u007f`)
}
