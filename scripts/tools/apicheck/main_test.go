package main

import (
	"maps"
	"os"
	"slices"
	"testing"
	"testing/fstest"
)

type tree map[string]string

var release = tree{
	"go.mod":              "module m\n\ngo 1.26\n",
	"pins/declaration.go": `package pins; const Version = "1"`,
	"pins/box.go":         `package pins; const Default = "debian"; type Box struct{ Name string }; func (Box) Size() int { return 0 }`,
	"llb/llb.go":          `package llb; import ("m/pins"; "m/internal/log"); func Build(pins.Box) {}; type Event = log.Event`,
	"internal/log/log.go": `package log; type Event struct{ At int }`,
}

const aliasedBox = `package pins; import "m/internal/lock"; const Default = "debian"; type Box = lock.Contents`

func write(t *testing.T, changes tree) string {
	all := maps.Clone(release)
	maps.Copy(all, changes)
	files := fstest.MapFS{}
	for name, content := range all {
		if content != "" {
			files[name] = &fstest.MapFile{Data: []byte(content)}
		}
	}
	dir := t.TempDir()
	if err := os.CopyFS(dir, files); err != nil {
		t.Fatal(err)
	}
	return dir
}

func TestCompare(t *testing.T) {
	old := write(t, nil)
	for name, c := range map[string]struct {
		changes tree
		broken  []string
	}{
		"an added name and a new pin": {tree{"pins/declaration.go": `package pins; const Version, More = "2", 1`}, nil},
		"a removed name":              {tree{"pins/declaration.go": `package pins`}, []string{"m/pins: Version: removed"}},
		"a removed package":           {tree{"llb/llb.go": ""}, []string{"m/llb: removed"}},
		"another constant's value": {
			tree{"pins/box.go": `package pins; const Default = "ubuntu"; type Box struct{ Name string }; func (Box) Size() int { return 0 }`},
			[]string{`m/pins: Default: value changed from "debian" to "ubuntu"`},
		},
		"a type that moves behind an alias": {tree{
			"pins/box.go":           aliasedBox,
			"internal/lock/lock.go": `package lock; type Contents struct{ Name string }; func (Contents) Size() int { return 0 }`,
		}, nil},
		"a type that moves and loses members": {tree{
			"pins/box.go":           aliasedBox,
			"internal/lock/lock.go": `package lock; type Contents struct{}`,
		}, []string{"m/pins: Box.Name: removed", "m/pins: Box.Size: removed"}},
		"an alias whose type moves on": {tree{
			"llb/llb.go":              `package llb; import ("m/pins"; "m/internal/box/log"); func Build(pins.Box) {}; type Event = log.Event`,
			"internal/box/log/log.go": `package log; type Event struct{ At int }`,
		}, nil},
		"a field behind an alias": {tree{"internal/log/log.go": `package log; type Event struct{}`}, []string{"m/llb: Event.At: removed"}},
	} {
		t.Run(name, func(t *testing.T) {
			broken, err := compare(old, write(t, c.changes))
			if err != nil || !slices.Equal(broken, c.broken) {
				t.Errorf("got %q and the error %v, want %q", broken, err, c.broken)
			}
		})
	}
}

func TestCodeThatDoesNotCompileIsAnError(t *testing.T) {
	if _, err := compare(write(t, nil), write(t, tree{"pins/more.go": `package pins; var X int = ""`})); err == nil {
		t.Error("no error")
	}
}
