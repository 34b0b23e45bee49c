package osv

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/klauspost/compress/zstd"

	"boxbuild/internal/files"
)

// An index is what the cache keeps of an archive, for one ecosystem. It is text, compressed
// with zstd, whose checksum shows damage. Each line is a package's name, a tab and an advisory
// in JSON, so that a reader parses only the lines of its own packages. The last line has no
// name, and a trailer.

type trailer struct {
	Data   Data   `json:"data"`
	Origin string `json:"origin"`
}

func writeIndex(ctx context.Context, path string, archive *os.File, end trailer) error {
	file, err := files.Create(path, 0o644)
	if err != nil {
		return err
	}
	defer func() { _ = file.Cleanup() }()
	out, err := zstd.NewWriter(file, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(1<<20))
	if err != nil {
		return err
	}
	var mu sync.Mutex
	err = readZip(ctx, archive, func(r *record) error {
		list, concerned, err := r.advisories(end.Data.Ecosystem, func(name string) bool { return name != "" && !strings.ContainsAny(name, "\t\n") })
		if err != nil || !concerned {
			return err
		}
		var lines bytes.Buffer
		for _, a := range list {
			if err := writeLine(&lines, a.Name, a); err != nil {
				return err
			}
		}
		mu.Lock()
		defer mu.Unlock()
		end.Data.count(r, end.Data.Fetched)
		_, err = out.Write(lines.Bytes())
		return err
	})
	if err != nil {
		return err
	} else if end.Data.Records == 0 {
		return errors.New("it has none")
	}
	var last bytes.Buffer
	if err := writeLine(&last, "", end); err != nil {
		return err
	}
	_, err = out.Write(last.Bytes())
	if err := cmp.Or(err, out.Close()); err != nil {
		return err
	}
	return file.CloseAtomicallyReplace()
}

func writeLine(to *bytes.Buffer, name string, value any) error {
	to.WriteString(name + "\t")
	err := json.MarshalWrite(to, value, lenient)
	to.WriteByte('\n')
	return err
}

// readIndex fills a selection anew, and returns the origin of its records.
func readIndex(path string, into *selection) (origin string, err error) {
	for name := range into.byName {
		into.byName[name] = nil
	}
	var end trailer
	err = withFile(path, func(file *os.File) error {
		in, err := zstd.NewReader(file, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(1<<20))
		if err != nil {
			return err
		}
		defer in.Close()
		lines := bufio.NewScanner(in)
		lines.Buffer(make([]byte, 256<<10), 2*maxRecord)
		for err == nil && lines.Scan() {
			name, value, _ := bytes.Cut(lines.Bytes(), []byte("\t"))
			if list, wanted := into.byName[string(name)]; wanted {
				var a advisory
				err = json.Unmarshal(value, &a, lenient)
				into.byName[string(name)] = append(list, a)
			} else if len(name) == 0 {
				err = json.Unmarshal(value, &end)
			}
		}
		return cmp.Or(err, lines.Err())
	})
	if err != nil {
		return "", err
	} else if end.Data.Ecosystem != into.Ecosystem {
		return "", fmt.Errorf("%s is incomplete", path)
	}
	// Pruning goes by last use.
	_ = os.Chtimes(path, time.Time{}, time.Now())
	into.Data = end.Data
	return end.Origin, nil
}
