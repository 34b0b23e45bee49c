package fault

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

// A Setting is a field of the Go API, as an argument of a message.
type Setting struct {
	// Field is spelled TYPE.FIELD, such as Limits.Memory.
	Field string
	// Value, if there is one, is what the message suggests or objects to.
	Value string
}

// Field names a setting.
func Field(name string) Setting { return Setting{Field: name} }

// Is returns the setting with a value.
func (s Setting) Is(value any) Setting {
	if value == nil {
		value = "nil"
	}
	return Setting{s.Field, fmt.Sprint(value)}
}

func (s Setting) String() string {
	if s.Value == "" {
		return s.Field
	}
	return s.Field + "=" + s.Value
}

// A Message is text whose settings each reader can name in its own way.
type Message struct {
	format string
	args   []any
}

// Messagef takes arguments as fmt.Errorf does. A [Setting], a Message and an error among them stay values.
func Messagef(format string, args ...any) Message {
	if false {
		_ = fmt.Errorf(format, args...) // This makes vet check the callers' formats.
	}
	return Message{format, args}
}

// String names settings as the Go API does.
func (m Message) String() string { return Namer(nil).Message(m) }

// A Namer names a setting for a reader, as the command line does by its flag. Nil uses the Go API's names.
type Namer func(Setting) string

// Message returns a message's text.
func (name Namer) Message(m Message) string {
	args := slices.Clone(m.args)
	for i, arg := range args {
		switch arg := arg.(type) {
		case Setting:
			if name != nil {
				args[i] = name(arg)
			}
		case Message:
			args[i] = name.Message(arg)
		case error:
			args[i] = namedError(name.Error(arg))
		}
	}
	return fmt.Errorf(m.format, args...).Error()
}

// Sprintf formats a message and returns its text.
func (name Namer) Sprintf(format string, args ...any) string {
	return name.Message(Messagef(format, args...))
}

type namedError string

func (e namedError) Error() string { return string(e) }

// Error returns an error's text. An error that names settings has a method Text(Namer) string.
// Any other wrapper has copied the text of what it wraps, so that is replaced as a whole.
func (name Namer) Error(err error) string {
	var wrapped []error
	switch err := err.(type) { //nolint:errorlint // One level at a time.
	case interface{ Text(Namer) string }:
		return err.Text(name)
	case interface{ Unwrap() error }:
		wrapped = []error{err.Unwrap()}
	case interface{ Unwrap() []error }:
		wrapped = err.Unwrap()
	}
	text := err.Error()
	for _, inner := range wrapped {
		if inner != nil && name != nil {
			text = strings.Replace(text, inner.Error(), name.Error(inner), 1)
		}
	}
	return text
}

type namerKey struct{}

// WithNamer chooses the names in warnings and reports, which reach their reader as text.
func WithNamer(ctx context.Context, name Namer) context.Context {
	return context.WithValue(ctx, namerKey{}, name)
}

// NamerOf returns what WithNamer was given, or nil.
func NamerOf(ctx context.Context) Namer {
	name, _ := ctx.Value(namerKey{}).(Namer)
	return name
}
