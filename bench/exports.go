package main

import (
	"encoding/json"
	"fmt"
	"path/filepath"

	"boxbuild/build"
	"boxbuild/runtime"
)

func (l *lab) exports() {
	l.exportsToKubernetes()
	l.editorStarts()
}

func (l *lab) exportsToKubernetes() {
	host, stop := startRegistry()
	defer stop()
	dir := l.project("")
	pushed := output(l.in(dir, boxbuild, "image", "--push", "--tag", host+"/team/box:1"))
	export := func(verb string, flags ...string) candidate {
		args := append([]string{"export", verb, "--image", pushed}, flags...)
		return candidate{name: ours, work: func() { expect(output(l.in(dir, boxbuild, args...)), "apiVersion") }}
	}
	l.race(l.row("export kubernetes", "s"), export("kubernetes"))
	l.race(l.row("export secret", "s"), export("secret"))
	var many []string
	for i := range 1000 {
		many = append(many, fmt.Sprintf("--allow=GET host%d.example.com/api/**", i), fmt.Sprintf("--env=NAME_%d=value", i))
	}
	l.race(l.row("export kubernetes, with 1,000 rules and variables", "s"), export("kubernetes", many...))

	client := build.New(build.Options{GatewayProgram: boxbuild})
	defer func() { check(client.Close()) }()
	l.race(l.row("runtime.ExportKubernetes", "s"), candidate{name: ours, work: func() {
		opts := runtime.PodOptions{Name: "box", Spec: runtime.Spec{Image: pushed}, FindGateway: client.PushedGateway}
		expect(string(must(runtime.ExportKubernetes(l.ctx, opts)).YAML), "box-gateway")
	}})
}

// editorStarts has for its peer a development container of the same image, with no gateway and no keeper.
func (l *lab) editorStarts() {
	const peer = "a plain development container"
	dir, plain := l.project(""), l.workspace()
	output(l.in(dir, boxbuild, "export", "devcontainer"))
	box := map[string]any{"image": output(l.in(dir, boxbuild, "image")), "command": []string{"sleep", "infinity"}, "volumes": []string{plain + ":/workspace", "/var/lib/box"}}
	plainFile := write(string(must(json.Marshal(map[string]any{"name": "plain", "services": map[string]any{"box": box}}))), plain, ".devcontainer", "compose.yaml")
	write(`{"dockerComposeFile": "compose.yaml", "service": "box", "workspaceFolder": "/workspace", "updateRemoteUserUID": false}`, plain, ".devcontainer", "devcontainer.json")

	tools := must(filepath.Abs(".tools"))
	var sides, attaches []candidate
	for name, file := range map[string]string{ours: filepath.Join(dir, ".devcontainer", "boxbuild.compose.yaml"), peer: plainFile} {
		folder := filepath.Dir(filepath.Dir(file))
		up := func() {
			expect(l.output(tools+"/node/bin/node", tools+"/editor/bin/devcontainer", "up", "--workspace-folder", folder,
				"--docker-compose-path", "docker-compose", "--user-data-folder", l.path("editor")), `"outcome":"success"`)
		}
		down := func() { l.output("docker-compose", "--file", file, "down", "--timeout", "0") }
		defer down()
		sides, attaches = append(sides, candidate{name, up, down}), append(attaches, candidate{name: name, work: up})
	}
	start := l.row("devcontainer up", "s", times(0.5, peer))
	start.try(func() { start.interleave(2*l.rounds, sides...) })
	l.race(l.row("devcontainer up, when it runs", "s", times(0.5, peer)), attaches...)
}
