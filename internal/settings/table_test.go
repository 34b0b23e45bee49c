package settings

import (
	"net/netip"
	"reflect"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/project/rules"
	"boxbuild/runtime"
)

// notSettings are the fields that have no row, and why.
var notSettings = map[string]string{
	"Spec.WritableHome":     "follows from there being a file",
	"Spec.Project":          "names the file that the settings came from",
	"Spec.Personal":         "it says that the personal file counts",
	"Spec.Image":            "the build side chooses it",
	"Spec.Env":              "AddHostSettings fills it, from HostOptions.Env and the env files",
	"Spec.Hidden":           "AddHostSettings fills it",
	"Spec.Certificates":     "AddHostSettings fills it",
	"Spec.TimeZone":         "AddHostSettings fills it",
	"Spec.Hide":             "the key hide fills HideUnder, whose patterns start at the project's root",
	"Spec.ReadOnly":         "it has the project's own files, for a clone",
	"Network.PythonIndexes": "the default is the host's pip configuration",
	"HostOptions.Workspace": "it is the folder that the box gets",

	"HostOptions.ProjectDir":    "it is the project's root",
	"HostOptions.TrustEnvFiles": "it follows Options.Trust",
}

// fieldsOf returns the exported fields of a struct, and of the structs in it, by the names that rows have.
func fieldsOf(v reflect.Value, found map[string]reflect.Value) map[string]reflect.Value {
	for field, value := range v.Fields() {
		if value.Kind() == reflect.Struct && field.IsExported() {
			fieldsOf(value, found)
		} else if field.IsExported() {
			found[v.Type().Name()+"."+field.Name] = value
		}
	}
	return found
}

func TestEveryFieldOfASpecHasARowOrAReason(t *testing.T) {
	fields := fieldsOf(reflect.ValueOf(Values{}), map[string]reflect.Value{})
	for name := range fields {
		_, hasRow := byField(name)
		assert.NotEqual(t, hasRow, notSettings[name] != "", "%s needs either a row in Table or a reason in notSettings", name)
	}
	for name := range notSettings {
		assert.Contains(t, fields, name)
	}
}

func TestEveryRowIsCompleteAndFillsTheFieldThatItNames(t *testing.T) {
	var v Values
	fields, taken := fieldsOf(reflect.ValueOf(&v).Elem(), map[string]reflect.Value{}), map[string]bool{}
	for _, s := range Table {
		require.Contains(t, fields, s.Field)
		assert.Same(t, fields[s.Field].Addr().Interface(), s.value.place(&v).Addr().Interface(), s.Field)
		assert.Equal(t, s.Key != "", s.Doc != "" && s.Example != "", "%s: a key needs Doc and Example", s.Field)
		assert.Equal(t, s.Flag != "", s.Help != "" && s.Group != "", "%s: a flag needs Help and Group", s.Field)
		for kind, name := range map[string]string{"field": s.Field, "key": s.Key, "flag": s.Flag, "variable": s.Variable} {
			assert.False(t, name != "" && taken[kind+name], "two rows have the %s %s", kind, name)
			taken[kind+name] = true
		}
	}
}

// Package runtime imports rules, which therefore cannot import the table.
func TestTheRestrictionsOfOtherProjectsAreKeysOfTheTable(t *testing.T) {
	var keys []string
	for field := range RunType().Fields() {
		keys = append(keys, field.Tag.Get("toml"))
	}
	for _, field := range reflect.VisibleFields(reflect.TypeFor[rules.Rules]()) {
		key, tagged := field.Tag.Lookup("toml")
		if !tagged {
			key = strings.ToLower(field.Name)
		}
		if key != "-" && !field.Anonymous {
			assert.Contains(t, keys, key)
		}
	}
}

func TestFlagFor(t *testing.T) {
	for field, want := range map[string]string{"Limits.Memory": "--memory", "Limits.Pids": "--pids-limit", "Spec.Ports": "-p", "Spec.Private": "", "Spec.Other": ""} {
		flag, found := FlagFor(field)
		assert.Equal(t, want, flag)
		assert.Equal(t, want != "", found)
	}
}

func TestPortSpellings(t *testing.T) {
	for arg, want := range map[string][]runtime.Port{
		"8000":            {{Host: 8000, Box: 8000}},
		"8001:8000/tcp":   {{Host: 8001, Box: 8000}},
		"0.0.0.0:53/udp":  {{HostIP: netip.IPv4Unspecified(), Host: 53, Box: 53, UDP: true}},
		"[::1]:8001:8000": {{HostIP: netip.IPv6Loopback(), Host: 8001, Box: 8000}},
		"81-82:91-92":     {{Host: 81, Box: 91}, {Host: 82, Box: 92}},
	} {
		ports, err := parsePorts(arg)
		require.NoError(t, err, arg)
		assert.Equal(t, want, ports)
	}
}
