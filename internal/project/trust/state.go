package trust

import (
	"fmt"
	"reflect"

	"boxbuild/internal/files"
	"boxbuild/internal/lock"
	"boxbuild/internal/project"
)

// StateOf describes the very bytes of p's file and lock, and reads the files that it names.
func StateOf(p *project.Project) State {
	return State{Named: lock.ReadProject(p.Dir(), naming(p)), Access: access(p)}.Edited(p)
}

// Edited returns s with the file and the lock that boxbuild wrote in place of
// its own. What they name is not looked at again, so no change to it slips in.
func (s State) Edited(p *project.Project) State {
	s.File, s.Lock = asText(p.Data), asText(p.LockData)
	return s
}

// asText leaves bytes that are not text for their parser to refuse.
func asText(data []byte) string {
	if text, err := files.Text(data); err == nil {
		return text
	}
	return string(data)
}

// access spells each setting of [run], and the registry, as they were decoded.
// So no quoting or escape in the file can disguise one.
func access(p *project.Project) (lines []string) {
	for field, value := range reflect.ValueOf(p.Run).Fields() {
		key := field.Tag.Get("toml")
		if value.Kind() == reflect.Slice {
			for _, item := range value.Seq2() {
				lines = append(lines, fmt.Sprint(key, " ", item))
			}
		} else if !value.IsZero() {
			lines = append(lines, fmt.Sprint(key, " ", reflect.Indirect(value)))
		}
	}
	for _, m := range p.Mounts {
		lines = append(lines, fmt.Sprintf("%s in the box is the host's %s", m.Target, m.Source))
	}
	if p.Image.Registry != "" {
		lines = append(lines, "registry "+p.Image.Registry)
	}
	return lines
}
