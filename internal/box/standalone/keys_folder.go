package standalone

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"boxbuild/internal/files"
	"boxbuild/internal/text"
)

const (
	// maxKeys is the size limit of a Kubernetes Secret.
	maxKeys = 1 << 20
	// takenKeys has all that TakeKeys was given. As one file, it is replaced in one step. No key has such a name.
	takenKeys = "..keys.json"
	// currentKeys is the link with which Kubernetes replaces all of a Secret's files in one step.
	currentKeys = "..data"
)

var keyName = text.Regexp(`^\w[\w.-]{0,252}$`)

// TakeKeys replaces all credentials in dir. in has the result of [Keys], as a JSON object.
func TakeKeys(dir string, in io.Reader) error {
	data, err := files.ReadAll(in, maxKeys)
	if err != nil {
		return fmt.Errorf("cannot read the keys: %w", err)
	}
	if _, err := decodeKeys(data); err != nil {
		return err
	}
	if err := files.Write(filepath.Join(dir, takenKeys), data, 0o600); err != nil {
		return fmt.Errorf("cannot keep the keys: %w; the gateway's container needs a tmpfs at %s that its user can write", err, dir)
	}
	return nil
}

// decodeKeys quotes nothing in its errors, since any part may be a secret.
func decodeKeys(data []byte) (keys map[string]string, err error) {
	content, err := files.Text(data)
	if err != nil || json.Unmarshal([]byte(content), &keys) != nil || keys == nil {
		return nil, errors.New(`the keys must be a JSON object of strings, such as {"NAME": "value"}`)
	}
	for name := range keys {
		if !keyName().MatchString(name) {
			return nil, fmt.Errorf("each key must be named as its variable, or %s", LoginsKey)
		}
	}
	return keys, nil
}

// readKeys returns those of the named keys that dir has, all from the same set.
func readKeys(dir string, names []string) (map[string]string, error) {
	if data, err := files.Read(filepath.Join(dir, takenKeys), maxKeys); err == nil {
		taken, err := decodeKeys(data)
		if err != nil {
			return nil, err
		}
		return collect(names, func(name string) (string, error) { return taken[name], nil })
	} else if !files.Absent(err) {
		return nil, err
	}
	link := filepath.Join(dir, currentKeys)
	for {
		// Without the link, the files are in dir itself.
		set, _ := os.Readlink(link)
		keys, err := collect(names, func(name string) (string, error) { return files.ReadText(filepath.Join(dir, set, name), maxKeys) })
		if now, _ := os.Readlink(link); now == set {
			return keys, err
		}
	}
}

func collect(names []string, read func(name string) (string, error)) (map[string]string, error) {
	keys := map[string]string{}
	for _, name := range names {
		if !keyName().MatchString(name) {
			return nil, fmt.Errorf("%.100q cannot be the name of a key", name)
		}
		value, err := read(name)
		if err != nil && !files.Absent(err) {
			return nil, err
		}
		// A Secret that was made from a file has that file's last line break.
		if value = strings.TrimSpace(value); value != "" {
			keys[name] = value
		}
	}
	return keys, nil
}
