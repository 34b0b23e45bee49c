package main

import (
	"encoding/json"

	"boxbuild/internal/box/service"
)

// services starts each side with data on disk and no server running. boxbuild's time
// includes stopping the server. Compose leaves it running, and its stop is not timed.
func (l *lab) services() {
	dir := l.project("[services.db]\npreset = \"postgres\"\n")
	image := output(l.in(dir, boxbuild, "image"))

	sides := []candidate{l.candidate(ours, boxbuild, "run", "--workspace", dir, "true")}
	for _, peer := range []struct{ name, interval string }{{composeRun, "1s"}, {composeRun + ", checking every 0.1 s", "100ms"}} {
		compose := l.composeWithPostgres(image, dir, peer.interval)
		defer l.output("docker-compose", "--file", compose, "down", "--volumes")
		side := l.candidate(peer.name, "docker-compose", "--file", compose, "run", "--rm", "-T", "box", "true")
		side.undo = func() { l.output("docker-compose", "--file", compose, "stop") }
		sides = append(sides, side)
	}
	l.race(l.row("run true with Postgres", "s", times(1, composeRun)), sides...)
}

// composeWithPostgres writes a Compose file that runs the preset's server from the same image.
func (l *lab) composeWithPostgres(image, workspace, interval string) string {
	project := map[string]any{"volumes": map[string]any{"data": nil}, "services": map[string]any{
		"db": map[string]any{
			"image": image, "init": true, "volumes": []string{"data:/var/lib/box"}, "stop_signal": "SIGINT",
			"command": []string{"sh", "-ec", "mkdir -p /var/lib/box/data; cd /var/lib/box/data; [ -e PG_VERSION ] || " +
				service.Presets["postgres"].Setup + "; exec postgres -D . -h '*' -k /tmp"},
			"healthcheck": map[string]any{"test": []string{"CMD", "pg_isready", "-h", "localhost"}, "interval": interval, "retries": 600},
		},
		"box": map[string]any{
			"image": image, "init": true, "volumes": []string{workspace + ":/workspace"},
			"depends_on": map[string]any{"db": map[string]string{"condition": "service_healthy"}},
		},
	}}
	// JSON is YAML.
	return write(string(must(json.Marshal(project))), l.work, "postgres-"+interval, "compose.yaml")
}
