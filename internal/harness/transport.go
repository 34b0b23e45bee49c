package harness

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/transport"
	gitdaemon "github.com/go-git/go-git/v5/plumbing/transport/git"
	githttp "github.com/go-git/go-git/v5/plumbing/transport/http"
	"github.com/go-git/go-git/v5/plumbing/transport/server"
	gitssh "github.com/go-git/go-git/v5/plumbing/transport/ssh"

	"boxbuild/internal/fetch"
	"boxbuild/internal/web"
)

// errAddress stands in for the parser's error, which would quote a password.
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
	bounded := *client.HTTP()
	bounded.Transport = boundedReferences{bounded.Transport}
	return githttp.NewClient(&bounded).NewUploadPackSession(ep, login)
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

// boundedReferences limits the answer to a GET, which go-git holds in memory.
type boundedReferences struct{ http.RoundTripper }

func (b boundedReferences) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := b.RoundTripper.RoundTrip(req)
	if err == nil && req.Method == http.MethodGet {
		resp.Body = http.MaxBytesReader(nil, resp.Body, maxReferences)
	}
	return resp, err
}

// plain takes go-git's wrappers and the server's error page off an error.
func plain(err error) error {
	if unexpected := new(*plumbing.UnexpectedError); errors.As(err, unexpected) {
		err = (*unexpected).Err
	}
	if quoted := new(*url.Error); errors.As(err, quoted) {
		err = (*quoted).Err
	}
	switch {
	case errors.Is(err, transport.ErrRepositoryNotFound), errors.Is(err, transport.ErrEmptyRemoteRepository):
		return fmt.Errorf("%w: there is no such repository, or it is empty", web.ErrNotFound)
	case errors.Is(err, transport.ErrAuthenticationRequired), errors.Is(err, transport.ErrAuthorizationFailed):
		return errors.New("access was refused; a private repository needs https://USER:TOKEN@... or an ssh address")
	case errors.As(err, new(*http.MaxBytesError)):
		return fmt.Errorf("its list of branches and tags is over the limit of %d MiB", maxReferences>>20)
	case errors.As(err, new(*tls.CertificateVerificationError)):
		return fmt.Errorf("%w; if it has a private CA, name that CA's bundle in SSL_CERT_FILE", err)
	}
	return err
}

// transient is false for a host that cannot be reached at all, so that a
// machine with no way there comes to its fallback quickly.
func transient(err error) bool {
	if status := new(*githttp.Err); errors.As(err, status) {
		return (*status).StatusCode() == http.StatusTooManyRequests || (*status).StatusCode() >= 500
	}
	if op := new(*net.OpError); errors.As(err, op) && (*op).Op == "dial" {
		return false
	}
	return errors.Is(err, errBrokeOff) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET)
}

// failure describes a ref or commit that a repository did not give.
func failure(ctx context.Context, pin, repository string, err error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	e := &fetch.InputError{
		Pin: pin, Status: fetch.Unreachable, Tried: []error{fmt.Errorf("%s: %w", public(repository), err)},
		Fix: "Check the network and HTTPS_PROXY, or name a copy with `--harness URL#COMMIT` or `--harness DIR`.",
	}
	if errors.Is(err, web.ErrNotFound) {
		e.Status, e.Fix = fetch.Gone, "Check the address and the ref, or name a copy with `--harness URL#COMMIT` or `--harness DIR`."
	}
	return e
}
