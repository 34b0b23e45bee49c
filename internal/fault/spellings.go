package fault

import "strings"

// valueMark stands for a setting's value in a spelling.
const valueMark = "VALUE-OF-THE-SETTING"

// Spellings are a [Namer] as plain data, for another process. They hold, by field, its name alone and with a value.
type Spellings map[string][2]string

// Spell returns how name spells these fields.
func (name Namer) Spell(fields ...string) Spellings {
	all := Spellings{}
	for _, field := range fields {
		all[field] = [2]string{name.Sprintf("%s", Setting{Field: field}), name.Sprintf("%s", Setting{field, valueMark})}
	}
	return all
}

// Name is a [Namer]. Other fields keep the Go API's names.
func (all Spellings) Name(s Setting) string {
	spelled, known := all[s.Field]
	switch {
	case !known:
		return s.String()
	case s.Value == "":
		return spelled[0]
	}
	return strings.Replace(spelled[1], valueMark, s.Value, 1)
}
