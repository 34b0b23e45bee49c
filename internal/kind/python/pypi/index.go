// Package pypi reads a Python package index, and chooses wheels as pip does.
package pypi

import (
	"context"
	"fmt"
	"io"

	"boxbuild/internal/fetch/web"
	"boxbuild/pins"
)

const (
	// maxPage is several times the page of the project with the most files.
	maxPage = 64 << 20
	accept  = "application/vnd.simple.v1+json, application/vnd.simple.v1+html;q=0.2, text/html;q=0.1"
)

// ErrNotListed means that the index knows a project but not the file. It also
// matches web.ErrNotFound, as the error for an unknown project does.
var ErrNotListed = fmt.Errorf("%w on the project's page", web.ErrNotFound)

// Index is a package index, read through its simple API (PEP 503 and PEP 691).
type Index struct {
	Web *web.Client
	// URL is what pip takes as --index-url.
	URL string
}

// Files lists a project's files.
func (x Index) Files(ctx context.Context, project string) ([]File, error) {
	var files []File
	page := web.Request{URL: web.Join(x.URL, Normalize(project)+"/"), Accept: accept, Limit: maxPage}
	err := x.Web.Do(ctx, page, func(r *web.Response) error {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return err
		}
		if files, err = parsePage(r.URL, body); err != nil {
			return fmt.Errorf("%s is not a page of a Python index: %w; check PIP_INDEX_URL", web.Redact(page.URL), err)
		}
		return nil
	})
	return files, err
}

// Find returns the index's entry for a locked wheel. It does not compare hashes.
func (x Index) Find(ctx context.Context, wheel pins.Wheel) (File, error) {
	files, err := x.Files(ctx, wheel.Name)
	if err != nil {
		return File{}, err
	}
	for _, f := range files {
		if f.Name == wheel.File {
			return f, nil
		}
	}
	return File{}, fmt.Errorf("%s: %s is %w", web.Redact(x.URL), wheel.File, ErrNotListed)
}
