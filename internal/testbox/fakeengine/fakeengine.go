// Package fakeengine stands in for a container engine that is faulty, or that
// cannot be run here. [Start] serves the calls of one run from memory, and
// refuses what Docker or Podman refuses. [StartProxy] changes how the machine's
// real engine appears.
//
// Its own tests compare Start's Docker with the real one. Its Podman follows
// the handlers in pkg/api of Podman's source.
package fakeengine

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"path"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/moby/moby/api/types/system"
	"github.com/moby/moby/client/pkg/versions"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"boxbuild/internal/box/contract"
	"boxbuild/internal/testbox/daemons"
)

// Image is the one image that a fake engine holds.
const Image = "localhost/box:latest"

// Options says what kind of engine to be. The zero value is Docker 20.10 on this machine.
type Options struct {
	Podman bool
	// APIVersion is the newest that is served, and MinAPIVersion the oldest.
	APIVersion, MinAPIVersion string
	// OS is "linux" unless it is set.
	OS string
	// Info changes the answer to /info.
	Info func(*system.Info)
	// Labels are those of [Image]. Nil means those of an image that this version builds.
	Labels map[string]string
	// Controllers are the cgroup controllers in Podman's own info.
	Controllers []string
	// StartError is called at each start, which fails if it returns a message.
	StartError func() string
	// Before sees each request by its [Call], and reports whether it has answered.
	Before func(call string, w http.ResponseWriter, r *http.Request) bool
}

// Engine is a fake engine. The command of each container prints "hello" and exits with 0.
type Engine struct {
	// Host is for DOCKER_HOST, and Handler for a listener of the test's own.
	Host    string
	Handler http.Handler
	// Requests counts them.
	Requests atomic.Int32

	opts       Options
	routes     *http.ServeMux
	mu         sync.Mutex
	containers []*box
}

// Start serves a fake engine until the test ends.
func Start(t testing.TB, opts Options) *Engine {
	opts.APIVersion, opts.MinAPIVersion = cmp.Or(opts.APIVersion, "1.41"), cmp.Or(opts.MinAPIVersion, "1.24")
	if opts.Labels == nil {
		opts.Labels = map[string]string{contract.LabelVersion: strconv.Itoa(contract.Version)}
	}
	e := &Engine{opts: opts, routes: http.NewServeMux()}
	e.Handler = http.HandlerFunc(e.serve)
	e.routes.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) { e.fail(w, http.StatusNotFound, "page not found") })
	e.routes.HandleFunc("GET /_ping", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "OK") })
	e.routes.HandleFunc("GET /info", e.info)
	e.routes.HandleFunc("GET /images/"+Image+"/json", func(w http.ResponseWriter, _ *http.Request) {
		reply(w, http.StatusOK, map[string]any{"RepoTags": []string{Image}, "Config": map[string]any{"Labels": opts.Labels}})
	})
	e.routes.HandleFunc("GET /networks", func(w http.ResponseWriter, _ *http.Request) { reply(w, http.StatusOK, []any{}) })
	e.routes.HandleFunc("POST /networks/create", func(w http.ResponseWriter, _ *http.Request) { reply(w, http.StatusCreated, struct{}{}) })
	e.routeContainers()
	e.Host = serve(t, e.Handler, func(l net.Listener) net.Listener { return l })
	return e
}

func serve(t testing.TB, handler http.Handler, wrap func(net.Listener) net.Listener) (host string) {
	listener, err := net.Listen("unix", filepath.Join(daemons.PublicDir(t), "engine.sock"))
	require.NoError(t, err)
	server := &http.Server{Handler: handler, ErrorLog: log.New(io.Discard, "", 0)}
	go func() { _ = server.Serve(wrap(listener)) }()
	t.Cleanup(func() { _ = server.Close() })
	return "unix://" + listener.Addr().String()
}

// Call names a request by the last word of its path, or "delete", or "image" for
// the inspection of one. A change to a network is "network create" or the like.
func Call(r *http.Request) string {
	if strings.Contains(r.URL.Path, "/networks/") && r.Method != http.MethodGet {
		return "network " + map[string]string{http.MethodPost: path.Base(r.URL.Path), http.MethodDelete: "delete"}[r.Method]
	}
	if r.Method == http.MethodDelete {
		return "delete"
	}
	if strings.Contains(path.Dir(r.URL.Path), "/images/") && path.Base(r.URL.Path) == "json" {
		return "image"
	}
	return path.Base(r.URL.Path)
}

// Hang answers nothing until the client gives up.
func Hang(r *http.Request) {
	// The server notices a hang-up only once the body has been read.
	_, _ = io.Copy(io.Discard, r.Body)
	<-r.Context().Done()
}

var versioned = regexp.MustCompile(`^/v([0-9.]+)(/.*)`)

func (e *Engine) serve(w http.ResponseWriter, r *http.Request) {
	e.Requests.Add(1)
	w.Header().Set("Api-Version", e.opts.APIVersion)
	if e.opts.Podman {
		w.Header().Set("Libpod-Api-Version", "5.8.2")
	} else {
		w.Header().Set("Ostype", cmp.Or(e.opts.OS, "linux"))
	}
	version := ""
	if parts := versioned.FindStringSubmatch(r.URL.Path); parts != nil {
		version, r.URL.Path, r.URL.RawPath = parts[1], parts[2], ""
	}
	switch checked := version != "" && !e.opts.Podman; {
	case r.URL.Path == "/libpod/info" && e.opts.Podman && version != "":
		reply(w, http.StatusOK, map[string]any{"host": map[string]any{"cgroupControllers": e.opts.Controllers}})
	case r.URL.Path == "/libpod/info":
		e.fail(w, http.StatusNotFound, "page not found")
	case checked && versions.GreaterThan(version, e.opts.APIVersion):
		e.fail(w, http.StatusBadRequest, "client version %s is too new. Maximum supported API version is %s", version, e.opts.APIVersion)
	case checked && versions.LessThan(version, e.opts.MinAPIVersion):
		e.fail(w, http.StatusBadRequest, "client version %s is too old. Minimum supported API version is %s", version, e.opts.MinAPIVersion)
	case e.opts.Before == nil || !e.opts.Before(Call(r), w, r):
		e.routes.ServeHTTP(w, r)
	}
}

func (e *Engine) facts() system.Info {
	var machine unix.Utsname
	_ = unix.Uname(&machine) // never fails
	info := system.Info{
		ServerVersion: "20.10.24", OSType: "linux", Architecture: "aarch64", DockerRootDir: "/var/lib/docker", NCPU: 2, MemTotal: 8 << 30,
		Name: unix.ByteSliceToString(machine.Nodename[:]), KernelVersion: unix.ByteSliceToString(machine.Release[:]),
		CgroupDriver: "systemd", CgroupVersion: "2", SecurityOptions: []string{"name=seccomp,profile=default"},
		MemoryLimit: true, SwapLimit: true, PidsLimit: true, CPUCfsQuota: true, CPUShares: true,
	}
	if e.opts.Podman {
		// It looks for these where only cgroup v1 has them.
		info.ServerVersion, info.SwapLimit, info.CPUCfsQuota, info.CPUShares = "5.8.2", false, false, false
	}
	if e.opts.Info != nil {
		e.opts.Info(&info)
	}
	return info
}

func (e *Engine) info(w http.ResponseWriter, _ *http.Request) { reply(w, http.StatusOK, e.facts()) }

func (e *Engine) fail(w http.ResponseWriter, status int, format string, args ...any) {
	body := map[string]any{"message": fmt.Sprintf(format, args...)}
	if e.opts.Podman {
		body["cause"], body["response"] = body["message"], status
	}
	reply(w, status, body)
}

func reply(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body)
}
