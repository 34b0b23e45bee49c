package detect

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/tailscale/hujson"

	"boxbuild/internal/files"
)

const (
	maxFile = 1 << 20
	// maxLock is how much of a lock file is searched.
	maxLock = 8 << 20
	// maxVersion bounds a version, or a range of them.
	maxVersion = 256
	// maxBrackets bounds JSON with comments, whose parser has no bound on its depth.
	maxBrackets = 10_000
)

var errSecretLink = errors.New("it is a link to a secret file")

// A value is part of a decoded file. Asking for what it lacks, or has in another shape, gives nothing.
type value struct{ any }

func (v value) get(keys ...string) value {
	for _, key := range keys {
		v = value{v.table()[key]}
	}
	return v
}

func (v value) exists() bool { return v.any != nil }

func (v value) table() map[string]any {
	table, _ := v.any.(map[string]any)
	return table
}

// text also gives a number or a boolean.
func (v value) text() string {
	switch v.any.(type) {
	case nil, map[string]any, map[any]any, []any:
		return ""
	}
	return fmt.Sprint(v.any)
}

// list takes a single value for a list of one.
func (v value) list() (all []value) {
	items, isList := v.any.([]any)
	if !isList && v.exists() {
		return []value{v}
	}
	for _, item := range items {
		all = append(all, value{item})
	}
	return all
}

func (v value) texts() (all []string) {
	for _, item := range v.list() {
		if item.text() != "" {
			all = append(all, item.text())
		}
	}
	return all
}

// A format decodes a file's text.
type format func(content string) (any, error)

func asTOML(content string) (decoded any, err error) {
	err = files.DecodeTOML(content, &decoded)
	if at, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := at.Position()
		err = fmt.Errorf("line %d: %w", line, err)
	}
	return decoded, err
}

func asJSON(content string) (decoded any, err error) {
	err = json.Unmarshal([]byte(content), &decoded)
	if at, ok := errors.AsType[*json.SyntaxError](err); ok {
		err = fmt.Errorf("line %d: %w", 1+strings.Count(content[:at.Offset], "\n"), err)
	}
	return decoded, err
}

func asJSONWithComments(content string) (any, error) {
	if strings.Count(content, "{")+strings.Count(content, "[") > maxBrackets {
		return nil, fmt.Errorf("it is %w of %d brackets", files.ErrTooLarge, maxBrackets)
	}
	standard, err := hujson.Standardize([]byte(content + "\n"))
	if err != nil {
		return nil, err
	}
	return asJSON(string(standard))
}

func asYAML(content string) (decoded any, err error) {
	err = files.DecodeYAML(content, &decoded)
	return decoded, err
}

// lockText returns the start of a lock file, to be searched. The lock's own tool judges it.
func (t *tree) lockText(name string) string {
	file, _, err := files.OpenRegular(t.fs, name)
	if err != nil {
		return ""
	}
	defer func() { _ = file.Close() }()
	data, _ := io.ReadAll(io.LimitReader(file, maxLock))
	content, _ := files.Text(data)
	return content
}

// find returns the first group that took part in the first match, or "".
func find(pattern *regexp.Regexp, content string) string {
	if match := pattern.FindStringSubmatch(content); match != nil {
		for _, group := range match[1:] {
			if group != "" {
				return group
			}
		}
	}
	return ""
}

func words(line string) []string {
	line, _, _ = strings.Cut(line, "#")
	return strings.Fields(line)
}
