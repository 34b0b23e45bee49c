package mockmodel

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// A form is what one object of a request may hold. The forms follow the vendors'
// Python SDKs: anthropic 2.25, openai 3.76 and google-genai 3.12.
type form struct {
	// required and optional are space-separated names. An optional of "*" allows any other name.
	required, optional string
	// lists has the forms of the elements of members that are lists.
	lists map[string]union
}

// A union has a form for each value of the member "type". "" is for an object
// without one, and "*" for any other value.
type union map[string]form

var anything = form{optional: "*"}

// fault returns what is wrong with o, or "".
func (f form) fault(at string, o object) string {
	for name := range strings.FieldsSeq(f.required) {
		if o[name] == nil {
			return at + name + ": Field required"
		}
	}
	for _, name := range slices.Sorted(maps.Keys(o)) {
		if f.optional != "*" && !slices.Contains(strings.Fields(f.required+" "+f.optional), name) {
			return at + name + ": Extra inputs are not permitted"
		}
		elements, _ := o[name].([]any)
		for i := 0; i < len(elements) && f.lists[name] != nil; i++ {
			if fault := f.lists[name].fault(fmt.Sprintf("%s%s.%d.", at, name, i), elements[i]); fault != "" {
				return fault
			}
		}
	}
	return ""
}

func (u union) fault(at string, element any) string {
	o, _ := element.(object)
	kind, _ := o["type"].(string)
	f, known := u[kind]
	if !known && kind != "" {
		f, known = u["*"]
	}
	if !known {
		return fmt.Sprintf("%stype: Invalid value: '%s'", at, kind)
	}
	return f.fault(at, o)
}
