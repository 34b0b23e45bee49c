package golock

import (
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

// layout is how many levels of a value get a line for each element.
type layout int

const (
	oneLine   layout = 0
	multiline layout = 3
)

// literal writes a value of package pins as Go source, so a new field needs no
// code here. Text from an index can only ever become a quoted ASCII string.
func literal(value any, depth layout) string {
	return typed(reflect.ValueOf(value), depth)
}

func typed(v reflect.Value, depth layout) string {
	switch v.Kind() {
	case reflect.Struct, reflect.Slice, reflect.Map:
		return strings.ReplaceAll(v.Type().String(), "pins.", "") + untyped(v, depth)
	}
	return untyped(v, depth)
}

// untyped leaves out the type, as Go allows for the elements of slices and maps.
func untyped(v reflect.Value, depth layout) string {
	var parts []string
	switch v.Kind() {
	case reflect.String:
		return strconv.QuoteToASCII(v.String())
	case reflect.Int, reflect.Int64, reflect.Bool:
		return fmt.Sprint(v)
	case reflect.Struct:
		if depth < multiline {
			depth = oneLine
		}
		for field, value := range v.Fields() {
			if !value.IsZero() && (value.Kind() != reflect.Slice || value.Len() > 0) {
				parts = append(parts, field.Name+": "+typed(value, depth-1))
			}
		}
	case reflect.Slice:
		for _, element := range v.Seq2() {
			parts = append(parts, untyped(element, depth-1))
		}
	case reflect.Map:
		for key, element := range v.Seq2() {
			parts = append(parts, untyped(key, oneLine)+": "+untyped(element, depth-1))
		}
		slices.Sort(parts)
	default:
		panic("lockfile: a pin cannot hold a " + v.Type().String())
	}
	if depth > oneLine && len(parts) > 0 {
		return "{\n" + strings.Join(parts, ",\n") + ",\n}"
	}
	return "{" + strings.Join(parts, ", ") + "}"
}
