#!/bin/sh
# Installs and starts what is missing for each named purpose, and is silent when
# nothing is. Root on Debian gets it done. Anyone else is asked first, or is
# given the command. What is not a Debian package goes to .tools/.
set -eu
cd "$(dirname "$0")/.."
. scripts/lib.sh
. scripts/daemons.sh

setup_go() {
	have go || die "install Go $(sed -n 's/^go //p' go.mod) or later, then try again"
}

setup_daemons() {
	ensure_engine
	# Without a buildkitd, boxbuild finds a builder in the engine.
	if is_root && have dockerd && [ -z "${BUILDKIT_HOST:-}" ]; then
		ensure_buildkitd
	fi
}

setup_python() {
	venv=$tools/python
	if cmp -s scripts/tools/python.txt "$venv/installed.txt" && "$venv/bin/ruff" --version >/dev/null 2>&1; then
		return
	fi
	python3 -c 'import ensurepip' 2>/dev/null || apt_install python3 python3-venv
	say "installing ruff, mypy and uv into .tools/"
	quietly python3 -m venv --clear "$venv"
	quietly "$venv/bin/pip" install --require-hashes --only-binary :all: --no-compile -r scripts/tools/python.txt
	mkdir -p "$tools/bin"
	for program in ruff mypy uv; do
		ln -sf "../python/bin/$program" "$tools/bin/$program"
	done
	cp scripts/tools/python.txt "$venv/installed.txt"
}

setup_lint() {
	need shellcheck:shellcheck git:git
	setup_python
}

setup_test() {
	need_root "the full suite starts private daemons, which needs root on Linux; 'go test -short ./...' runs anywhere"
	need git:git curl:curl ip:iproute2 unshare:util-linux ssh:openssh-client skopeo:skopeo tmux:tmux \
		busybox:busybox-static runc:runc dockerd:docker.io
	need_servers sshd:openssh-server nats-server:nats-server docker-registry:docker-registry
	pinned_buildkit buildkitd
	pinned_buildkit buildctl
	setup_python
}

# need_servers is need for packages that would start a service, now and at each
# boot. The tests start their own, on loopback.
need_servers() (
	packages=$(missing "$@")
	[ -n "$packages" ] || exit 0
	policy=/usr/sbin/policy-rc.d
	if [ ! -e $policy ]; then
		trap 'rm -f $policy' EXIT
		trap 'exit 1' HUP INT TERM
		printf '#!/bin/sh\nexit 101\n' >$policy
		chmod +x $policy
	fi
	# shellcheck disable=SC2086 # a list of package names
	apt_install $packages
	has_systemd || exit 0
	for package in $packages; do
		case $package in
		openssh-server) systemctl disable --quiet ssh.service ssh.socket ;;
		*) systemctl disable --quiet "$package" ;;
		esac
	done
)

setup_bench() {
	need_root "the benchmark starts private daemons, which needs root on Linux"
	need mmdebstrap:mmdebstrap /usr/bin/time:time unzip:unzip nsenter:util-linux runc:runc dockerd:docker.io
	pinned_buildkit buildkitd
	pinned_buildkit buildctl
	setup_python
	if ! have docker-compose; then
		from_conda_forge "$tools/compose" docker-compose
		ln -sf "$(find "$tools/compose" -type f -name docker-compose | head -n 1)" "$tools/bin/docker-compose"
	fi
}

setup_engines() {
	scripts/engines.sh
}

[ $# -gt 0 ] || die "usage: $0 go|daemons|python|lint|test|bench|engines..."
for purpose; do
	case $purpose in
	go | daemons | python | lint | test | bench | engines) "setup_$purpose" ;;
	*) die "nothing is set up for '$purpose'" ;;
	esac
done
