package lockfile

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"
)

// A path leads through fields, map keys and lists. A list is a set: an element's
// key is its value if it is a string, and its first field if it is a struct.

func segment(field reflect.StructField) string { return strings.ToLower(field.Name) }

func keyOf(element reflect.Value) reflect.Value {
	if element.Kind() == reflect.Struct {
		return element.Field(0)
	}
	return element
}

// fitsOneLine reports whether a struct holds nothing that has lines of its own.
func fitsOneLine(t reflect.Type) bool {
	for field := range t.Fields() {
		if k := field.Type.Kind(); k == reflect.Map || k == reflect.Slice && field.Type.Elem().Kind() == reflect.Struct {
			return false
		}
	}
	return true
}

// isEmpty is like IsZero, but treats an empty list or map as nil.
func isEmpty(v reflect.Value) bool {
	switch v.Kind() {
	case reflect.Map, reflect.Slice:
		return v.Len() == 0
	case reflect.Struct:
		for _, field := range v.Fields() {
			if !isEmpty(field) {
				return false
			}
		}
		return true
	}
	return v.IsZero()
}

func flatten(path string, v reflect.Value, emit func(path, value string)) {
	below := func(key reflect.Value) string { return path + "/" + url.PathEscape(key.String()) }
	switch {
	case isEmpty(v):
	case v.Kind() == reflect.Map:
		for key, element := range v.Seq2() {
			if isEmpty(element) {
				emit(below(key), encode(element))
			}
			flatten(below(key), element, emit)
		}
	case v.Kind() == reflect.Slice:
		for _, element := range v.Seq2() {
			rest := reflect.New(element.Type()).Elem()
			rest.Set(element)
			keyOf(rest).SetZero()
			if isEmpty(rest) {
				emit(below(keyOf(element)), "")
			}
			flatten(below(keyOf(element)), rest, emit)
		}
	case v.Kind() == reflect.Struct && !fitsOneLine(v.Type()):
		for field, value := range v.Fields() {
			flatten(path+"/"+segment(field), value, emit)
		}
	default:
		emit(path, encode(v))
	}
}

// encode is JSON with lower-case keys and no empty fields.
func encode(v reflect.Value) string {
	if v.Kind() == reflect.Struct {
		var fields []string
		for field, value := range v.Fields() {
			if !isEmpty(value) {
				fields = append(fields, fmt.Sprintf("%q:%s", segment(field), encode(value)))
			}
		}
		return "{" + strings.Join(fields, ",") + "}"
	}
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(v.Interface()) // pins hold only strings, numbers and lists of them
	return strings.TrimSpace(text.String())
}

// positions maps keys to indexes, for each list that was searched.
type positions map[listID]map[string]int

// listID changes when a list grows or is replaced.
type listID struct {
	first  any
	length int
}

func idOf(list reflect.Value) listID { return listID{list.UnsafePointer(), list.Len()} }

// find returns the position of an element, which it appends if it is new.
func (p positions) find(list reflect.Value, key string) int {
	at := p[idOf(list)]
	if at == nil {
		at = map[string]int{}
		for i := range list.Len() {
			at[keyOf(list.Index(i)).String()] = i
		}
	}
	if _, found := at[key]; !found {
		delete(p, idOf(list))
		at[key] = list.Len()
		list.Set(reflect.Append(list, reflect.Zero(list.Type().Elem())))
	}
	p[idOf(list)] = at
	return at[key]
}

// set undoes one line of flatten. A later line for the same path wins.
func (p positions) set(v reflect.Value, path []string, value string) error {
	if len(path) == 0 {
		if value == "" {
			return nil
		}
		v.SetZero()
		return decode(value, v)
	}
	name, err := url.PathUnescape(path[0])
	if err != nil {
		return err
	}
	if !utf8.ValidString(name) {
		return fmt.Errorf("%.40q is not UTF-8", name)
	}
	switch v.Kind() {
	case reflect.Struct:
		if field := v.FieldByNameFunc(func(field string) bool { return strings.EqualFold(field, name) }); field.IsValid() {
			return p.set(field, path[1:], value)
		}
	case reflect.Map:
		if v.IsNil() {
			v.Set(reflect.MakeMap(v.Type()))
		}
		key, element := reflect.ValueOf(name).Convert(v.Type().Key()), reflect.New(v.Type().Elem()).Elem()
		if old := v.MapIndex(key); old.IsValid() {
			element.Set(old)
		}
		defer v.SetMapIndex(key, element)
		return p.set(element, path[1:], value)
	case reflect.Slice:
		i := p.find(v, name)
		defer keyOf(v.Index(i)).SetString(name)
		return p.set(v.Index(i), path[1:], value)
	}
	return fmt.Errorf("unknown field %.40q (a newer boxbuild may know it)", name)
}

// sortLists puts sets in order, which escaping and merges can have changed.
func sortLists(v reflect.Value) {
	for _, list := range v.Fields() {
		if list.Kind() != reflect.Slice {
			continue
		}
		elements := make([]reflect.Value, list.Len())
		for i := range elements {
			elements[i] = reflect.ValueOf(list.Index(i).Interface())
		}
		slices.SortFunc(elements, func(a, b reflect.Value) int { return cmp.Compare(keyOf(a).String(), keyOf(b).String()) })
		for i, element := range elements {
			list.Index(i).Set(element)
			if element.Kind() == reflect.Struct && !fitsOneLine(element.Type()) {
				sortLists(list.Index(i))
			}
		}
	}
}
