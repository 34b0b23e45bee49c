#!/bin/sh
# Installs and starts what is missing for each named purpose, and is silent when
# nothing is. Root on Debian gets it done. Anyone else goes through sudo, or is
# given the command. What is not a Debian package goes to .tools/.
set -eu
cd "$(dirname "$0")/.."
. scripts/lib.sh
. scripts/daemons.sh

setup_git() {
	need git:git
}

setup_daemons() {
	ensure_engine
	# Without a buildkitd, boxbuild finds a builder in the engine.
	if is_root && have dockerd && [ -z "${BUILDKIT_HOST:-}" ]; then
		ensure_buildkitd
	fi
}

setup_lint() {
	need shellcheck:shellcheck git:git
	setup_python
	from_conda_forge "$tools/oxlint" oxlint=1.2.0
	ln -sf ../oxlint/bin/oxlint "$tools/bin/oxlint"
}

setup_test() {
	[ "$(uname)" = Linux ] || die "the full suite starts private daemons, which needs root on Linux; 'go test -short ./...' runs anywhere"
	need git:git curl:curl ip:iproute2 unshare:util-linux ssh:openssh-client skopeo:skopeo tmux:tmux \
		busybox:busybox-static runc:runc mkfs.xfs:xfsprogs
	# The tests put busybox in images that have no libraries.
	! ldd "$(command -v busybox)" >/dev/null 2>&1 || apt_install busybox-static
	docker_programs
	need_servers sshd:openssh-server nats-server:nats-server docker-registry:docker-registry
	pinned_buildkit buildkitd
	pinned_buildkit buildctl
	setup_python
	# Some tests run the box's own scripts here, so this is the oldest Python that a box has.
	from_conda_forge "$tools/cpython" python=3.12
	ln -sf ../cpython/bin/python3 "$tools/bin/python3"
	pinned_node
	from_conda_forge "$tools/kubernetes" kubernetes=1.34.3 etcd
}

docker_programs() {
	need dockerd:docker.io
	# Since Debian 13 the client is a package of its own.
	need docker:docker-cli
}

# Debian's Node is too old for its fetch to use a proxy.
pinned_node() {
	from_conda_forge "$tools/node" nodejs=22
	ln -sf ../node/bin/node "$tools/bin/node22"
}

setup_extended() {
	need runsc:runsc /usr/lib/cni/ptp:containernetworking-plugins iptables:iptables ipset:ipset conntrack:conntrack
	from_conda_forge "$tools/coredns" coredns=1.8.4
	if [ ! -x "$tools/bin/kube-router" ]; then
		say "building kube-router, which takes a few minutes the first time"
		quietly env CGO_ENABLED=0 go build -modfile=scripts/tools/kube-router.mod -ldflags '-s -w' -o "$tools/bin/" tool
	fi
	editor_tools
}

editor_tools() {
	pinned_node
	from_conda_forge "$tools/compose" docker-compose=5.5.1
	[ -x "$tools/editor/bin/devcontainer" ] ||
		quietly "$tools/node/bin/node" "$tools/node/bin/npm" install --global --ignore-scripts --prefix "$tools/editor" @devcontainers/cli@0.80.3
}

# need_servers is need for packages that would start a service, now and at each
# boot. The tests start their own, on loopback.
need_servers() {
	# shellcheck disable=SC2046 # a list of package names
	set -- $(missing "$@")
	[ $# -gt 0 ] || return 0
	may_install "$@"
	as_root install_servers "$@"
}

install_servers() (
	policy=/usr/sbin/policy-rc.d
	if [ ! -e $policy ]; then
		trap 'rm -f $policy' EXIT
		trap 'exit 1' HUP INT TERM
		printf '#!/bin/sh\nexit 101\n' >$policy
		chmod +x $policy
	fi
	install_packages "$@"
	has_systemd || exit 0
	for package; do
		case $package in
		openssh-server) systemctl disable --quiet ssh.service ssh.socket ;;
		*) systemctl disable --quiet "$package" ;;
		esac
	done
)

setup_bench() {
	need_root "the benchmark starts private daemons, which needs root on Linux"
	need mmdebstrap:mmdebstrap /usr/bin/time:time git:git curl:curl nsenter:util-linux runc:runc
	docker_programs
	scripts/engines.sh docker
	pinned_buildkit buildkitd
	pinned_buildkit buildctl
	setup_python
	editor_tools
	ln -sf ../compose/bin/docker-compose "$tools/bin/docker-compose"
	from_conda_forge "$tools/osv-scanner" osv-scanner
	ln -sf ../osv-scanner/bin/osv-scanner "$tools/bin/osv-scanner"
}

setup_engines() {
	need_root "the conformance suite starts private daemons, which needs root on Linux"
	scripts/engines.sh
}

# as_root comes back here through sudo.
if [ "${1:-}" = --step ]; then
	shift
	"$@"
	exit
fi

[ $# -gt 0 ] || die "usage: $0 go|git|daemons|python|lint|test|extended|bench|engines..."
for purpose; do
	case $purpose in
	go | git | daemons | python | lint | test | extended | bench | engines) "setup_$purpose" ;;
	*) die "nothing is set up for '$purpose'" ;;
	esac
done
