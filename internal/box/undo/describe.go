package undo

import (
	"fmt"
	"path/filepath"
	"strings"

	"boxbuild/internal/box/checkpoint"
	"boxbuild/internal/gitstate"
	"boxbuild/internal/text"
)

// Change is documented as runtime.UndoChange.
type Change struct {
	Path     string   `json:"path"`
	Action   Action   `json:"action"`
	Folder   bool     `json:"folder,omitempty"`
	Files    int      `json:"files,omitempty"`
	Obstacle Obstacle `json:"obstacle,omitempty"`
	Detail   string   `json:"detail,omitempty"`
}

// describe turns steps into the lines of a plan. A path with an obstacle or a warning gets its own line.
func describe(f *checkpoint.Folder, steps []step) (changes []Change) {
	// open is the folder whose line stands for the steps below it, and line is that line's index.
	var open *step
	var line int
	listed := map[*checkpoint.Entry]bool{}
	for i, s := range steps {
		isDir := s.want.IsDir() || s.want == nil && s.have.IsDir()
		torn := s.want != nil && s.want.Torn
		switch plain := s.obstacle == "" && !torn; {
		case plain && s.action == Restore && checkpoint.IsGit(s.want) && i+1 < len(steps) && within(s.path, steps[i+1].path):
			// Its line comes from the steps inside it.
		case plain && s.git != nil && checkpoint.IsGit(s.git.Before):
			if !listed[s.git] {
				listed[s.git] = true
				change := Change{Path: filepath.Join(f.Path, s.git.Path), Action: Revert, Folder: true, Detail: gitDetail(f, s.git, steps)}
				if !checkpoint.IsGit(s.git.Now) {
					change.Action = Restore
				}
				changes = append(changes, change)
			}
		case plain && open != nil && within(open.path, s.path) && (s.action == open.action || s.action == Restore && open.want.IsDir()):
			if !isDir {
				changes[line].Files++
			}
		default:
			change := Change{Path: filepath.Join(f.Path, s.path), Action: s.action, Folder: isDir, Obstacle: s.obstacle}
			if torn {
				change.Detail = "it was changing when it was copied, so this may mix two versions"
			} else if s.from != "" {
				change.Detail = "from " + s.from
			}
			if plain && isDir && s.have.IsDir() != s.want.IsDir() {
				open, line = &steps[i], len(changes)
			}
			changes = append(changes, change)
		}
	}
	return changes
}

// gitDetail describes, in git's terms, what the steps in a git folder restore.
func gitDetail(f *checkpoint.Folder, git *checkpoint.Entry, steps []step) string {
	planned := map[string]Obstacle{}
	for _, s := range steps {
		if name := strings.TrimPrefix(s.path, git.Path+"/"); s.git == git && !strings.HasPrefix(name, "objects/") {
			planned[name] = s.obstacle
		}
	}
	done := func(name string) bool {
		obstacle, ok := planned[name]
		return ok && obstacle == ""
	}
	before, now := gitstate.Refs(f.Store.FS(git.Before)), gitstate.Refs(f.Store.FS(git.Now))
	var parts []string
	for _, name := range refNames(before, now) {
		short := name
		for _, prefix := range []string{"refs/heads/", "refs/"} {
			short = strings.TrimPrefix(short, prefix)
		}
		switch target, symbolic := strings.CutPrefix(before[name], "ref: "); {
		case before[name] == now[name] || strings.HasPrefix(name, "refs/stash"):
		case !done(name) && (!done(packedRefs) || git.Now.Find(name) != nil):
		case before[name] == "":
			parts = append(parts, short+" removed")
		case symbolic:
			parts = append(parts, short+" to "+strings.TrimPrefix(target, "refs/heads/"))
		default:
			parts = append(parts, fmt.Sprintf("%s to %.7s", short, target))
		}
	}
	parts = text.Few(parts, 4)
	if done("refs/stash") || done("logs/refs/stash") {
		parts = append(parts, "the stash")
	}
	if done("index") {
		parts = append(parts, "the index")
	}
	return strings.Join(parts, ", ")
}
