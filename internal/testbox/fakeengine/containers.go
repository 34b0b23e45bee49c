package fakeengine

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/mount"
)

type box struct {
	id, name string
	request  container.CreateRequest
	attached []net.Conn
}

// Created lists the requests of the containers that have not been removed.
func (e *Engine) Created() (requests []container.CreateRequest) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, b := range e.containers {
		requests = append(requests, b.request)
	}
	return requests
}

func (e *Engine) routeContainers() {
	e.routes.HandleFunc("POST /containers/create", e.create)
	for route, handle := range map[string]func(http.ResponseWriter, *box){
		"POST /containers/{ref}/attach": e.attach,
		"POST /containers/{ref}/start":  e.start,
		"POST /containers/{ref}/wait":   func(w http.ResponseWriter, _ *box) { reply(w, http.StatusOK, container.WaitResponse{}) },
		"POST /containers/{ref}/kill": func(w http.ResponseWriter, b *box) {
			e.fail(w, http.StatusConflict, "Container %s is not running", b.id)
		},
		"GET /containers/{ref}/json": func(w http.ResponseWriter, b *box) {
			reply(w, http.StatusOK, container.InspectResponse{ID: b.id, Config: b.request.Config, HostConfig: b.request.HostConfig, State: &container.State{}})
		},
		"DELETE /containers/{ref}": func(w http.ResponseWriter, b *box) {
			b.closeStreams()
			e.containers = slices.DeleteFunc(e.containers, func(other *box) bool { return other == b })
			w.WriteHeader(http.StatusNoContent)
		},
	} {
		e.routes.HandleFunc(route, func(w http.ResponseWriter, r *http.Request) {
			e.mu.Lock()
			defer e.mu.Unlock()
			if b := e.find(r.PathValue("ref")); b != nil {
				handle(w, b)
			} else {
				e.fail(w, http.StatusNotFound, "No such container: %s", r.PathValue("ref"))
			}
		})
	}
}

func (e *Engine) find(ref string) *box {
	for _, b := range e.containers {
		if ref != "" && (b.id == ref || b.name == ref) {
			return b
		}
	}
	return nil
}

func (e *Engine) create(w http.ResponseWriter, r *http.Request) {
	e.mu.Lock()
	defer e.mu.Unlock()
	b := &box{name: r.URL.Query().Get("name"), id: fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, e.Requests.Load())))}
	b.request.Config, b.request.HostConfig = &container.Config{}, &container.HostConfig{}
	if r.Header.Get("Content-Type") != "application/json" || json.NewDecoder(r.Body).Decode(&b.request) != nil {
		e.fail(w, http.StatusBadRequest, "Content-Type must be 'application/json'")
		return
	}
	problem := e.refusal(b.request.HostConfig)
	switch taken := e.find(b.name); {
	case b.request.Image != Image:
		e.fail(w, http.StatusNotFound, "No such image: %s", b.request.Image)
	// Until recently Podman had no other status for a create that it refused.
	case problem != "" && e.opts.Podman:
		e.fail(w, http.StatusInternalServerError, "container create: %s", problem)
	case taken != nil && e.opts.Podman:
		e.fail(w, http.StatusInternalServerError, "container create: creating container storage: the container name %q is already in use by %s: that name is already in use", b.name, taken.id)
	case problem != "":
		e.fail(w, http.StatusBadRequest, "%s", problem)
	case taken != nil:
		e.fail(w, http.StatusConflict, "Conflict. The container name %q is already in use by container %q", "/"+b.name, taken.id)
	default:
		e.containers = append(e.containers, b)
		reply(w, http.StatusCreated, container.CreateResponse{ID: b.id, Warnings: []string{}})
	}
}

func (e *Engine) refusal(host *container.HostConfig) string {
	switch cpus := e.facts().NCPU; {
	case host.Memory != 0 && host.Memory < 6<<20:
		return "Minimum memory limit allowed is 6MB"
	case host.MemorySwap > 0 && host.MemorySwap < host.Memory:
		return "Minimum memoryswap limit should be larger than memory limit"
	case host.NanoCPUs > int64(cpus)*1e9 && !e.opts.Podman:
		return fmt.Sprintf("Range of CPUs is from 0.01 to %d.00, as there are only %[1]d CPUs available", cpus)
	}
	targets := map[string]bool{}
	for _, m := range host.Mounts {
		_, missing := os.Stat(m.Source)
		switch {
		case !path.IsAbs(m.Target):
			return fmt.Sprintf("invalid mount path: '%s' mount path must be absolute", m.Target)
		case targets[m.Target]:
			return "Duplicate mount point: " + m.Target
		case e.opts.Podman && strings.Contains(m.Source+m.Target, ","):
			return "invalid mount option"
		// Podman makes a folder in its place.
		case m.Type == mount.TypeBind && missing != nil && !e.opts.Podman:
			return `invalid mount config for type "bind": bind source path does not exist: ` + m.Source
		}
		targets[m.Target] = true
	}
	return ""
}

func (e *Engine) attach(w http.ResponseWriter, b *box) {
	conn, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	b.attached = append(b.attached, conn)
	_, _ = io.WriteString(conn, "HTTP/1.1 101 UPGRADED\r\nContent-Type: application/vnd.docker.raw-stream\r\nConnection: Upgrade\r\nUpgrade: tcp\r\n\r\n")
}

// start closes the streams even when it fails.
func (e *Engine) start(w http.ResponseWriter, b *box) {
	defer b.closeStreams()
	if e.opts.StartError != nil {
		if message := e.opts.StartError(); message != "" {
			e.fail(w, http.StatusBadRequest, "%s", message)
			return
		}
	}
	output := "\x01\x00\x00\x00\x00\x00\x00\x06hello\n"
	if b.request.Tty {
		output = "hello\r\n"
	}
	for _, conn := range b.attached {
		_, _ = io.WriteString(conn, output)
	}
	w.WriteHeader(http.StatusNoContent)
}

func (b *box) closeStreams() {
	for _, conn := range b.attached {
		_ = conn.Close()
	}
	b.attached = nil
}
