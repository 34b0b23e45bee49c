package harness

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"

	"boxbuild/internal/fetch/web"
	"boxbuild/internal/text"
)

const (
	// GitHub and Bitbucket speak git only to a name that starts with "git/", and
	// some servers only to a version from 1.6.6 on.
	userAgent = "git/2.0 (boxbuild)"
	// maxReferences bounds a server's list of branches and tags.
	maxReferences = 64 << 20
)

var (
	errNeedsLogin = errors.New("the repository is private or missing, the login is wrong, or the server limits downloads without a login")
	errLimited    = errors.New("the server limits downloads without a login")
	errNotGit     = errors.New("the response is not from git's smart HTTP protocol; it may be a web page, or a proxy's sign-in page")

	// advertisement is how gitprotocol-http(5) has a list of references begin.
	advertisement = text.Regexp(`^[0-9a-f]{4}#`)
	// retryLater is GitHub's other way to throttle: a success that holds an error.
	retryLater = text.Regexp(`[0-9a-f]{4}ERR .*retry later`)
)

// overWeb sends go-git's requests through the web client, which retries them,
// waits out throttling and bounds the responses.
type overWeb struct{ client *web.Client }

func (o overWeb) RoundTrip(req *http.Request) (*http.Response, error) {
	request := web.Request{URL: req.URL.String(), Header: req.Header.Clone(), Limit: maxReferences}
	request.Header.Set("User-Agent", userAgent)
	wantsPack := req.Method == http.MethodPost
	if wantsPack {
		defer func() { _ = req.Body.Close() }()
		wants, err := io.ReadAll(req.Body)
		if err != nil {
			return nil, err
		}
		request.Post, request.Limit = wants, maxHistory
	}
	request.Throttled = func(status int, head []byte) error {
		// A private repository would not have listed its references.
		if wantsPack && status == http.StatusUnauthorized || retryLater().Match(head) {
			return errLimited
		}
		return nil
	}

	var body []byte
	// go-git learns from the last address where a repository has moved.
	last := req.Clone(req.Context())
	err := o.client.Do(req.Context(), request, func(r *web.Response) (err error) {
		last.URL = r.URL
		body, err = io.ReadAll(r.Body)
		return err
	})
	failure, failed := errors.AsType[*web.Error](err)
	switch {
	case failed && wantsPack && errors.Is(err, web.ErrTooLarge):
		return nil, errHistoryTooLarge
	case failed:
		return nil, inGitTerms(failure)
	case err != nil:
		return nil, err
	case !wantsPack && !advertisement().Match(body):
		return nil, errNotGit
	}
	return &http.Response{StatusCode: http.StatusOK, Request: last, Body: io.NopCloser(bytes.NewReader(body))}, nil
}

func inGitTerms(failure *web.Error) error {
	switch {
	case errors.Is(failure, web.ErrNotFound):
		return errNoRepository
	case errors.Is(failure, web.ErrTooLarge):
		return fmt.Errorf("its list of branches and tags is over the limit of %d MiB", maxReferences>>20)
	case failure.Status == http.StatusUnauthorized, failure.Status == http.StatusForbidden:
		return fmt.Errorf("access was refused (%d): %w", failure.Status, errNeedsLogin)
	}
	return failure.Err
}
