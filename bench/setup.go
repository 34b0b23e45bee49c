package main

import (
	"os"
	"path/filepath"
)

// setup installs a locked project into a new venv. The warm-up fills each side's cache.
func (l *lab) setup() {
	l.needStockImage()
	const (
		uvSync  = "uv sync on the host"
		project = "[project]\nname = 'shop'\nversion = '1'\nrequires-python = '>=3.11'\ndependencies = ['flask', 'httpx', 'sqlalchemy']\n"
	)
	installs := func(name, program string, args ...string) candidate {
		dir := l.workspace()
		write(project, dir, "pyproject.toml")
		output(l.in(dir, "uv", "lock"))
		return candidate{
			name: name,
			work: func() { output(l.in(dir, program, args...)) },
			undo: func() { check(os.RemoveAll(filepath.Join(dir, ".venv"))) },
		}
	}
	l.race(l.row("setup.sh project, with warm caches", "s", times(1.2, uvSync)),
		installs(ours, boxbuild, "run", "setup.sh", "project"), installs(uvSync, "uv", "sync", "--locked"),
		l.candidate("run true", boxbuild, "run", "--workspace", l.workspace(), "true"))
}
