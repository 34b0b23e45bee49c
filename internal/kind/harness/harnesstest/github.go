package harnesstest

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
)

const repositoryPath = "/harness"

// likeGitHub refuses what GitHub refuses and git's own server lets pass.
func likeGitHub(git http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		rest, known := strings.CutPrefix(r.URL.Path, repositoryPath+"/")
		_, _, loggedIn := r.BasicAuth()
		switch {
		case !strings.HasPrefix(r.UserAgent(), "git/"):
			http.NotFound(w, r)
		case !known && !loggedIn:
			// An anonymous client must not learn whether a repository is private or missing.
			askForLogin(w)
		case known && r.Method == http.MethodGet && rest == "info/refs" && r.URL.RawQuery == "service=git-upload-pack",
			known && r.Method == http.MethodPost && rest == "git-upload-pack":
			git.ServeHTTP(w, r)
		case known && rest == "info/refs":
			http.Error(w, "the dumb protocol is not served", http.StatusForbidden)
		default:
			http.NotFound(w, r)
		}
	})
}

func askForLogin(w http.ResponseWriter) {
	w.Header().Set("WWW-Authenticate", `Basic realm="GitHub"`)
	http.Error(w, "Repository not found.", http.StatusUnauthorized)
}

// Throttle is a wrap for [New] that refuses so many requests for a pack without
// a login, in GitHub's two ways by turns: with 401, and with an error inside a success.
func Throttle(times int64) func(http.Handler) http.Handler {
	var asked atomic.Int64
	return func(git http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if _, _, loggedIn := r.BasicAuth(); loggedIn || r.Method != http.MethodPost {
				git.ServeHTTP(w, r)
				return
			}
			switch n := asked.Add(1); {
			case n > times:
				git.ServeHTTP(w, r)
			case n%2 == 1:
				askForLogin(w)
			default:
				const line = "ERR GitHub is temporarily limiting some unauthenticated downloads to protect the stability of the platform. Please retry later or authenticate."
				w.Header().Set("Content-Type", "application/x-git-upload-pack-result")
				_, _ = fmt.Fprintf(w, "%04x%s", len(line)+4, line)
			}
		})
	}
}
