package clone

import (
	_ "embed"

	"boxbuild/internal/text"
)

//go:embed inbox/folder.sh
var folderFunctions string

//go:embed inbox/import_stream.py
var importStreamProgram string

// folderScript goes before the scripts that look at the clone's folder.
var folderScript = "import_stream() { " + pythonCommand(importStreamProgram) + ` "$@"; }` + "\n" + folderFunctions

// pythonCommand is the shell command that runs a program in the box, without its arguments.
func pythonCommand(program string) string {
	return "/usr/bin/python3 -IS -c " + text.ShellQuote(program)
}
