package project

import (
	"fmt"
	"reflect"

	"boxbuild/internal/lock"
	"boxbuild/internal/project/trust"
)

// State describes the very bytes of p's file and lock, and reads the files that it names.
func (p *Project) State() trust.State {
	return p.InPlaceOf(trust.State{Named: lock.ReadProject(p.Dir(), p.naming()), Access: p.access()})
}

// InPlaceOf returns s with p's file and lock, which boxbuild wrote, in place of its
// own. What they name is not looked at again, so no change to it slips in.
func (p *Project) InPlaceOf(s trust.State) trust.State {
	s.File, s.Lock = trust.Text(p.Data), trust.Text(p.LockData)
	return s
}

// access spells each setting of [run], and the registry, as they were decoded.
// So no quoting or escape in the file can disguise one.
func (p *Project) access() (lines []string) {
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
