package harness

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/transport"
	gitdaemon "github.com/go-git/go-git/v5/plumbing/transport/git"
	githttp "github.com/go-git/go-git/v5/plumbing/transport/http"
	"github.com/go-git/go-git/v5/plumbing/transport/server"
	gitssh "github.com/go-git/go-git/v5/plumbing/transport/ssh"

	"boxbuild/internal/fault"
	"boxbuild/internal/fetch"
	"boxbuild/internal/fetch/web"
)

const logIn = "put a valid token in ~/.netrc, as `machine HOST login USER password TOKEN`"

var errNoRepository = fmt.Errorf("%w: there is no such repository, or it is empty", web.ErrNotFound)

// errAddress replaces the parser's error, which would quote a password.
var errAddress = errors.New("this is not an https, http, ssh, git or file address (special characters in a password need %-escapes)")

func endpoint(repository string) (*transport.Endpoint, error) {
	ep, err := transport.NewEndpoint(repository)
	if err != nil || !slices.Contains([]string{"https", "http", "ssh", "git", "file"}, ep.Protocol) {
		return nil, errAddress
	}
	return ep, nil
}

func connect(ctx context.Context, client *web.Client, repository string) (transport.UploadPackSession, error) {
	ep, err := endpoint(repository)
	if err != nil {
		return nil, err
	}
	switch ep.Protocol {
	case "ssh":
		return dial(ctx, gitssh.DefaultClient, ep)
	case "git":
		return dial(ctx, gitdaemon.DefaultClient, ep)
	case "file":
		// go-git's own file transport would run the host's git.
		if info, err := os.Stat(filepath.Join(ep.Path, ".git")); err == nil && info.IsDir() {
			ep.Path = filepath.Join(ep.Path, ".git")
		}
		return server.DefaultServer.NewUploadPackSession(ep, nil)
	}
	// Outside the endpoint, the login cannot turn up in one of go-git's errors.
	var login transport.AuthMethod
	if ep.User != "" || ep.Password != "" {
		login = &githttp.BasicAuth{Username: ep.User, Password: ep.Password}
		ep.User, ep.Password = "", ""
	}
	ep.Path = strings.TrimRight(ep.Path, "/")
	return githttp.NewClient(&http.Client{Transport: overWeb{client}}).NewUploadPackSession(ep, login)
}

// dial gives up with ctx, which go-git does not while it connects and logs in.
func dial(ctx context.Context, via transport.Transport, ep *transport.Endpoint) (transport.UploadPackSession, error) {
	type outcome struct {
		session transport.UploadPackSession
		err     error
	}
	done := make(chan outcome)
	go func() {
		session, err := via.NewUploadPackSession(ep, nil)
		select {
		case done <- outcome{session, err}:
		case <-ctx.Done():
			if err == nil {
				_ = session.Close()
			}
		}
	}()
	select {
	case o := <-done:
		return o.session, o.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// unwrapGitError removes go-git's wrappers from an error.
func unwrapGitError(err error) error {
	if unexpected, ok := errors.AsType[*plumbing.UnexpectedError](err); ok {
		err = unexpected.Err
	}
	if quoted, ok := errors.AsType[*url.Error](err); ok {
		err = quoted.Err
	}
	if errors.Is(err, transport.ErrRepositoryNotFound) || errors.Is(err, transport.ErrEmptyRemoteRepository) {
		return errNoRepository
	}
	return err
}

// failure describes a ref or commit that a repository did not give.
func failure(ctx context.Context, pin, repository string, err error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	status, fix := fetch.Unreachable, "Check the network and HTTPS_PROXY"
	switch {
	case errors.Is(err, web.ErrNotFound):
		status, fix = fetch.Gone, "Check the address and the ref"
	case errors.Is(err, errLimited):
		fix = "Try again later, or " + logIn
	case errors.Is(err, errNeedsLogin):
		fix = "Check the address, and " + logIn
	}
	return &fetch.InputError{
		Pin: pin, Status: status, Tried: []error{fmt.Errorf("%s: %w", public(repository), err)},
		Fix: fault.Messagef("%s. Or name a copy with `%s` or `%s`.", fix, setting.Is("URL#COMMIT"), setting.Is("DIR")),
	}
}
