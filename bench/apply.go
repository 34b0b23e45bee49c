package main

import "fmt"

// applying times bringing a clone's work to the host, compared with a plain git clone.
func (l *lab) applying() {
	const pull, identity = "git commit and pull", "git config user.name Bench; git config user.email bench@example.com"
	for what, paths := range map[string]string{"one file": "package0000/module00.py", "10,000 files": "package*/*"} {
		r := l.row("work apply of "+what+" in 10,000", "s")
		synced := l.row("work sync after a commit of "+what+" in 10,000", "s")
		r.try(func() {
			host, peer, copied := l.repository(cloneFiles), l.repository(cloneFiles), l.path("clone of "+what)
			l.output("git", "clone", "--quiet", peer, copied)
			for _, dir := range []string{host, peer, copied} {
				output(l.in(dir, "sh", "-ec", identity))
			}
			edit := fmt.Sprintf("for f in %s; do echo more >>$f; done", paths)
			for range l.rounds {
				output(l.in(host, boxbuild, "run", "--clone", "applied", "sh", "-ec", edit))
				r.time(ours, func() { output(l.in(host, boxbuild, "work", "apply", "applied")) })
				output(l.in(copied, "sh", "-ec", edit))
				r.time(pull, func() {
					output(l.in(copied, "git", "commit", "--quiet", "--all", "--message", "Edit"))
					output(l.in(peer, "git", "pull", "--quiet", "--ff-only", copied, "main"))
				})

				output(l.in(host, "sh", "-ec", edit+"; git commit --quiet --all --message Edit"))
				synced.time(ours, func() { output(l.in(host, boxbuild, "work", "sync", "applied")) })
			}
			output(l.in(host, boxbuild, "work", "discard", "--yes", "applied"))
		})
	}
}
