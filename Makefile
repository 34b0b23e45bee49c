# `make run` and `make test` work on a fresh clone. `make help` lists the rest.

export CGO_ENABLED := 0
export PATH := $(CURDIR)/.tools/bin:$(PATH)
# The gateway's image is made of the binary, so one commit must give the same bytes in any
# folder. Every target gets the flags, since Go caches what it compiles apart for -trimpath.
# They follow the user's own, whose -buildmode=pie would give a binary that is not static.
override GOFLAGS := $(or $(GOFLAGS),$(shell GOTOOLCHAIN=local go env GOFLAGS 2>/dev/null)) -trimpath -buildvcs=false -buildmode=default
export GOFLAGS

# boxbuild refuses a Linux binary of another version, so uncommitted changes count too.
VERSION ?= $(shell git describe --tags --always --abbrev=12 --dirty=-dirty.$$(git diff HEAD 2>/dev/null | cksum | cut -d ' ' -f 1) 2>/dev/null || echo unknown)
PREFIX ?= $(if $(filter 0,$(shell id -u)),/usr/local,$(HOME)/.local)
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
# The architectures of the engines and clusters that an installed boxbuild can make a gateway for.
GATEWAYS ?= amd64 arm64
BOX_PLATFORMS ?= linux/amd64 linux/arm64
FUZZTIME ?= 1m
LDFLAGS = -s -w -X boxbuild/internal/program.stamp=boxbuild-release($(VERSION))

.PHONY: build run test test-extended test-engines test-arm64 fuzz lint cross api pins check-pins pin-poetry bench setup install dist help

build: ## Write bin/boxbuild
	@scripts/setup.sh go
	@go build -ldflags '$(LDFLAGS)' -o bin/boxbuild ./cmd/boxbuild

# ARGS is passed on unexpanded, so that a $ in it is the shell's and not make's.
unexport ARGS
run: setup build ## Open the box; ARGS='pytest -q' runs a command in it
	@scripts/run.sh $(value ARGS)

test: setup build ## Run every test, against the real buildkitd and engine
	@scripts/setup.sh test
	@scripts/as-root.sh scripts/test.sh

test-extended: setup build ## Run the tests that take too long for every change
	@scripts/setup.sh test extended
	BOXBUILD_APT_SNAPSHOT=off scripts/as-root.sh go test -tags extended -count=1 -p 1 -timeout 90m -run '^TestExtended' $(value ARGS) ./...

test-engines: setup ## Run the conformance suite on Docker 20.10, Docker 28 and Podman 5
	@scripts/setup.sh test engines
	go test -tags engines -count=1 -p 1 -timeout 60m -v -skip Arm64 $(value ARGS) ./internal/engine ./internal/buildkit/builder ./e2e/engines
	go test -tags engines -count=1 -p 1 -v -run '^TestEngines' ./build ./e2e

test-arm64: setup ## Build the arm64 box under emulation, push both platforms, and verify them
	@scripts/setup.sh test engines
	go test -tags engines -count=1 -timeout 120m -v -run Arm64 ./e2e/engines

fuzz: ## Fuzz each parser for FUZZTIME; ARGS=lockfile takes the targets that match
	@scripts/setup.sh go git
	@scripts/fuzz.sh '$(FUZZTIME)' $(value ARGS)

lint: ## Check the Go, Python, JavaScript and shell sources and the documented workflow
	@scripts/setup.sh go lint
	@scripts/lint.sh

cross: ## Compile the code and its tests for macOS and for arm64
	@scripts/setup.sh go
	@scripts/cross.sh darwin/arm64 linux/arm64

api: ## Check that the Go programs in the release's docs and examples still work
	@scripts/setup.sh go git
	@scripts/api.sh

pins: ## Lock what pins/ declares; ARGS=apt moves one kind forward
	@scripts/setup.sh go python
	go run -tags relock ./cmd/boxbuild pins update $(value ARGS)

check-pins: build ## Fail if a source no longer serves one of the stock box's pins
	@status=0; for platform in $(BOX_PLATFORMS); do \
		bin/boxbuild verify-pins --upstream --file none --platform $$platform $(value ARGS) || status=1; \
	done; exit $$status

pin-poetry: ## Move the Poetry of setup.sh to the newest release
	@scripts/setup.sh python
	scripts/pin_poetry.py

bench: setup build ## Time boxbuild beside a Dockerfile
	@scripts/setup.sh bench
	go run ./bench $(value ARGS)

setup: ## Install and start what the box needs, if anything is missing
	@scripts/setup.sh go daemons

install: build ## Copy boxbuild to PREFIX/bin, and its Linux binaries for GATEWAYS to PREFIX/libexec
	@scripts/install.sh '$(LDFLAGS)' '$(DESTDIR)$(PREFIX)' $(GATEWAYS)

dist: ## Write static binaries for Linux and macOS, with checksums, to dist/
	@scripts/setup.sh go
	@scripts/dist.sh '$(LDFLAGS)' $(PLATFORMS)

help: ## Show this list
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "make %-13s %s\n", $$1, $$2 }' Makefile
