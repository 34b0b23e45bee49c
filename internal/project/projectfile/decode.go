package projectfile

import (
	"cmp"
	"fmt"
	"reflect"

	"boxbuild/internal/personal"
	"boxbuild/internal/settings"
	"boxbuild/internal/tomlfile"
)

// maxListed bounds a list of [packages], whose entries are compared with each other.
const maxListed = 5000

// A Key leads to a place in the file.
type Key = tomlfile.Key

func (p *Project) decode() (err error) {
	format := tomlfile.Format{
		Type: fileType(), MapKeys: map[string][]string{"packages": Lists()},
		Elsewhere: personal.OwnKey, AfterConflict: "run `boxbuild pins update`",
	}
	var decoded reflect.Value
	if p.doc, decoded, err = format.Decode(p.Path, p.text); err != nil {
		return err
	}
	for field, value := range decoded.Fields() {
		if field.Name != "Run" {
			reflect.ValueOf(&p.File).Elem().FieldByIndex(field.Index).Set(value)
		}
	}
	for _, list := range Lists() {
		if len(p.Packages[list]) > maxListed {
			return p.At(Key{"packages", list}, fmt.Errorf("the %s list is over the limit of %d entries; name only what you use, since dependencies follow", list, maxListed))
		}
	}
	if err := cmp.Or(p.checkMinAge(), p.checkServices(), settings.CheckSecrets(p.doc, p.DeclaredSecrets()), p.checkSetup(), p.checkExceptions()); err != nil {
		return err
	}
	p.Run, err = settings.Read(p.Dir(), decoded.FieldByName("Run"))
	return p.AtRunKey(err)
}

// At returns err with the file, and the line of key or of the nearest table above it.
func (p *Project) At(key Key, err error) error { return p.doc.At(key, err) }

// AtRunKey gives a [settings.KeyError] its line, and leaves other errors as they are.
func (p *Project) AtRunKey(err error) error { return settings.AtRunKey(p.doc, err) }
