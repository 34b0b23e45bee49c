package pypi

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
	"path"
	"strings"
	"time"

	"golang.org/x/net/html"

	"boxbuild/internal/files"
)

// File is one file that an index lists for a project.
type File struct {
	Name string
	// URL is absolute.
	URL string
	// SHA256 and Size are zero where the index does not state them.
	SHA256 string
	Size   int64
	// Uploaded is zero too in that case, as on most mirrors.
	Uploaded time.Time
	Yanked   bool
	// YankReason is the publisher's own text, and may be empty.
	YankReason string
}

// parsePage reads a project's page in either form. The first byte decides,
// since static mirrors serve both under arbitrary content types.
func parsePage(page *url.URL, body []byte) ([]File, error) {
	text, err := files.Text(body)
	if err != nil {
		return nil, fmt.Errorf("it %w", err)
	}
	body = bytes.TrimSpace([]byte(text))
	if bytes.HasPrefix(body, []byte("{")) {
		return parseJSON(page, body)
	}
	return parseHTML(page, body)
}

func parseJSON(page *url.URL, body []byte) ([]File, error) {
	var doc struct {
		Meta struct {
			APIVersion string `json:"api-version"`
		}
		Files []struct {
			Filename string
			URL      string
			Hashes   map[string]string
			Size     int64
			Uploaded any `json:"upload-time"`
			// Yanked is a boolean, or the reason.
			Yanked any
		}
	}
	if err := json.Unmarshal(body, &doc); err != nil {
		return nil, err
	}
	if err := checkAPIVersion(doc.Meta.APIVersion); err != nil {
		return nil, err
	}
	var files []File
	for _, f := range doc.Files {
		u, err := page.Parse(f.URL)
		if err != nil {
			continue // one bad link must not hide the project's other files
		}
		uploaded, _ := f.Uploaded.(string)
		reason, _ := f.Yanked.(string)
		files = append(files, File{
			Name: f.Filename, URL: withoutFragment(u), SHA256: strings.ToLower(f.Hashes["sha256"]), Size: f.Size,
			Yanked: f.Yanked == true || reason != "", YankReason: reason, Uploaded: parseTime(uploaded),
		})
	}
	return files, nil
}

func parseHTML(base *url.URL, body []byte) ([]File, error) {
	var files []File
	tokens := html.NewTokenizer(bytes.NewReader(body))
	for {
		switch tokens.Next() {
		case html.ErrorToken:
			if errors.Is(tokens.Err(), io.EOF) {
				return files, nil
			}
			return nil, tokens.Err()
		case html.StartTagToken, html.SelfClosingTagToken:
		default:
			continue
		}
		tag := tokens.Token()
		attrs := make(map[string]string, len(tag.Attr))
		for _, a := range tag.Attr {
			attrs[a.Key] = a.Val
		}
		if tag.Data == "meta" && attrs["name"] == "pypi:repository-version" {
			if err := checkAPIVersion(attrs["content"]); err != nil {
				return nil, err
			}
		}
		u, err := base.Parse(strings.TrimSpace(attrs["href"]))
		if err != nil || attrs["href"] == "" {
			continue
		}
		switch tag.Data {
		case "base":
			base = u
		case "a":
			f := File{Name: path.Base(u.Path), URL: withoutFragment(u), Uploaded: parseTime(attrs["data-upload-time"])}
			if sum, ok := strings.CutPrefix(u.Fragment, "sha256="); ok {
				f.SHA256 = strings.ToLower(sum)
			}
			f.YankReason, f.Yanked = attrs["data-yanked"]
			files = append(files, f)
		}
	}
}

// parseTime returns the zero time for what is not one. Some indexes leave out the zone, which is UTC.
func parseTime(text string) time.Time {
	t, err := time.Parse(time.RFC3339, text)
	if err != nil {
		t, _ = time.Parse(time.RFC3339, text+"Z")
	}
	return t
}

// checkAPIVersion refuses another major version, as PEP 629 demands.
func checkAPIVersion(version string) error {
	if major, _, _ := strings.Cut(version, "."); major != "" && major != "1" {
		return fmt.Errorf("it speaks version %.20q of the simple API, and boxbuild knows version 1", version)
	}
	return nil
}

func withoutFragment(u *url.URL) string {
	bare := *u
	bare.Fragment, bare.RawFragment = "", ""
	return bare.String()
}
