#!/bin/sh
# Uses each everyday tool that is named, as it comes, and leaves a program in PATH.
set -eu
cd "$(mktemp -d)"

python_project() {
	mkdir "$1"
	printf '[project]\nname = "%s"\nversion = "1"\nscripts = { %s = "hello:main" }\n' "$1" "$1" >"$1/pyproject.toml"
	printf 'def main():\n    print("%s")\n' "$1" >"$1/hello.py"
}

try_uv() {
	python_project by-uv
	uv tool install ./by-uv
}

try_pipx() {
	python_project by-pipx
	uvx pipx install ./by-pipx
}

try_pre_commit() {
	git init -q .
	echo 'repos: [{repo: local, hooks: [{id: a, name: a, entry: python -V, language: python, always_run: true}]}]' >.pre-commit-config.yaml
	uvx pre-commit run --all-files
}

try_npm() {
	mkdir by-npm
	echo '{"name": "by-npm", "version": "1.0.0", "bin": "main.js"}' >by-npm/package.json
	printf '#!/usr/bin/env node\nconsole.log("by-npm")\n' >by-npm/main.js
	npm pack ./by-npm
	npm install --global ./by-npm-1.0.0.tgz
	npx --yes --package ./by-npm-1.0.0.tgz by-npm
	cp by-npm-1.0.0.tgz /workspace
	(
		cd /workspace
		echo '{}' >package.json
		npm install --no-audit ./by-npm-1.0.0.tgz
		npm ci --no-audit
		rm -rf node_modules
		npm ci --no-audit
		node_modules/.bin/by-npm
	)
}

try_go() {
	mkdir by-go
	printf 'package main\nimport "os"\nfunc main() { os.Stdout.WriteString("by-go\\n") }\n' >by-go/main.go
	go env -w GOFLAGS=-buildvcs=false
	(cd by-go && go mod init by-go && go install && GOOS=windows go install)
}

try_cargo() {
	cargo new --vcs none by-cargo
	echo 'fn main() { println!("by-cargo") }' >by-cargo/src/main.rs
	cargo install --offline --debug --path by-cargo
}

try_gpg() {
	gpg --batch --passphrase '' --quick-generate-key box@example.com ed25519
}

for tool; do
	"try_$tool" >&2
done
