// Package osvtest writes made-up OSV records, and serves them as OSV's archives on this machine.
package osvtest

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

// CVSS vectors of each severity.
const (
	Low      = "CVSS:3.1/AV:L/AC:H/PR:L/UI:R/S:U/C:L/I:N/A:N"
	Medium   = "CVSS:3.1/AV:N/AC:L/PR:N/UI:N/S:U/C:L/I:N/A:N"
	High     = "CVSS:3.1/AV:N/AC:L/PR:N/UI:N/S:U/C:N/I:N/A:H"
	Critical = "CVSS:3.1/AV:N/AC:L/PR:N/UI:N/S:U/C:H/I:H/A:H"
)

// Modified is the date of each record that is given no other.
const Modified = "2026-03-04T05:06:07.123456Z"

// A Record is one of OSV's JSON objects, about one package.
type Record map[string]any

// New returns a record with one range, whose events are written like "introduced=0 fixed=1.2".
func New(id, ecosystem, name, events string) Record {
	affected := map[string]any{"package": map[string]any{"ecosystem": ecosystem, "name": name}}
	var list []map[string]string
	for event := range strings.FieldsSeq(events) {
		kind, version, _ := strings.Cut(event, "=")
		list = append(list, map[string]string{kind: version})
	}
	if list != nil {
		kind := "ECOSYSTEM"
		if ecosystem == "npm" {
			kind = "SEMVER"
		}
		affected["ranges"] = []any{map[string]any{"type": kind, "events": list}}
	}
	return Record{"schema_version": "1.7.3", "id": id, "modified": Modified, "affected": []map[string]any{affected}}
}

// With sets a field of the record.
func (r Record) With(field string, value any) Record {
	r[field] = value
	return r
}

// WithAffected sets a field of its one affected package.
func (r Record) WithAffected(field string, value any) Record {
	r.affected()[field] = value
	return r
}

// Rated gives it a CVSS vector of version 3.
func (r Record) Rated(vector string) Record {
	return r.With("severity", []map[string]string{{"type": "CVSS_V3", "score": vector}})
}

func (r Record) affected() map[string]any { return r["affected"].([]map[string]any)[0] }

func (r Record) file() string { return r["id"].(string) + ".json" }

// JSON is the record as OSV publishes it.
func (r Record) JSON(t testing.TB) []byte {
	data, err := json.Marshal(r)
	require.NoError(t, err)
	return data
}

// Unrelated returns a record for each ecosystem of the stock boxes, about no package of theirs.
func Unrelated() []Record {
	return []Record{
		New("DEBIAN-CVE-2000-1", "Debian:13", "unrelated", "introduced=0"), New("UBUNTU-CVE-2000-1", "Ubuntu:24.04:LTS", "unrelated", "introduced=0"),
		New("PYSEC-2000-1", "PyPI", "unrelated", "introduced=0"), New("GHSA-2000-0000-0001", "npm", "unrelated", "introduced=0"),
	}
}

// Folder writes the records, and the [Unrelated] ones, to a new folder.
func Folder(t testing.TB, records ...Record) string {
	dir := t.TempDir()
	for _, r := range slices.Concat(Unrelated(), records) {
		require.NoError(t, os.WriteFile(filepath.Join(dir, r.file()), r.JSON(t), 0o644))
	}
	return dir
}

// Zip packs records.
func Zip(t testing.TB, records ...Record) []byte {
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	for _, r := range records {
		w, err := archive.Create(r.file())
		require.NoError(t, err)
		_, err = w.Write(r.JSON(t))
		require.NoError(t, err)
	}
	require.NoError(t, archive.Close())
	return packed.Bytes()
}

// A Server has ECOSYSTEM/all.zip for each ecosystem without its release, as OSV's bucket does.
type Server struct {
	*httptest.Server

	mu       sync.Mutex
	archives map[string][]byte
	requests []string
}

// Serve publishes the records until the test ends.
func Serve(t testing.TB, records ...Record) *Server {
	s := &Server{}
	s.Publish(t, records...)
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.requests = append(s.requests, r.Method+" "+r.URL.RequestURI())
		if archive, found := s.archives[r.URL.Path]; found {
			_, _ = w.Write(archive)
		} else {
			http.NotFound(w, r)
		}
	}))
	t.Cleanup(s.Close)
	return s
}

// Publish replaces the archives with those of the records and the [Unrelated] ones.
func (s *Server) Publish(t testing.TB, records ...Record) {
	byPath := map[string][]Record{}
	for _, r := range slices.Concat(Unrelated(), records) {
		name, _, _ := strings.Cut(r.affected()["package"].(map[string]any)["ecosystem"].(string), ":")
		byPath[name] = append(byPath[name], r)
	}
	for name, list := range byPath {
		s.Replace(name, Zip(t, list...))
	}
}

// Replace serves any bytes as an ecosystem's archive.
func (s *Server) Replace(ecosystem string, archive []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.archives == nil {
		s.archives = map[string][]byte{}
	}
	s.archives["/"+ecosystem+"/all.zip"] = archive
}

// Requests returns what was asked since the last call, sorted.
func (s *Server) Requests() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	asked := slices.Sorted(slices.Values(s.requests))
	s.requests = nil
	return asked
}
