# shellcheck shell=sh disable=SC2154 # tools comes from lib.sh
# Brings up an engine and the pinned buildkitd at their usual sockets.

docker_socket=/var/run/docker.sock
buildkit_socket=/run/buildkit/buildkitd.sock

# listens succeeds for a live socket, but not for a file that a killed daemon left.
listens() {
	[ -S "$1" ] && awk -v path="${1#/var}" '$4 == "00010000" && ($8 == path || $8 == "/var" path) { found = 1 } END { exit !found }' /proc/net/unix
}

engine_answers() {
	# An engine that the user named is theirs to look after.
	[ -z "${DOCKER_HOST:-}${DOCKER_CONTEXT:-}${CONTAINER_HOST:-}${CONTAINER_CONNECTION:-}" ] || return 0
	if have docker && docker version >/dev/null 2>&1; then
		return 0
	fi
	if [ "$(uname)" = Darwin ]; then
		have podman && podman version >/dev/null 2>&1
		return
	fi
	for socket in "${XDG_RUNTIME_DIR:-/run/user/$(id -u)}/podman/podman.sock" /run/podman/podman.sock $docker_socket; do
		if [ -w "$socket" ] && listens "$socket"; then
			return 0
		fi
	done
	return 1
}

ensure_engine() {
	! engine_answers || return 0
	[ "$(uname)" = Linux ] || die "install and start Docker Desktop or Podman, then try again"
	if have podman && ! have dockerd; then
		is_root && scope= || scope='--user '
		die "start Podman's API, then try again: systemctl ${scope}enable --now podman.socket"
	fi
	if ! have dockerd; then
		have apt-get || die "install and start Docker or Podman, then try again"
		# Where the kernel enforces AppArmor, dockerd starts no container without its parser.
		grep -qs Y /sys/module/apparmor/parameters/enabled && apparmor=apparmor || apparmor=
		apt_install docker.io runc iptables ca-certificates ${apparmor:+"$apparmor"}
	fi
	if ! listens $docker_socket; then
		has_systemd && start='systemctl start docker' || start=dockerd
		is_root || may_sudo "start Docker" || die "start Docker, then try again: sudo $start"
		as_root start_dockerd
	fi
	if [ ! -w $docker_socket ] && ! joined_docker; then
		may_sudo "add $(id -un) to the group docker, which is as good as root" ||
			die "you may not use $docker_socket. Run this and log in again: sudo usermod -aG docker $(id -un)"
		sudo usermod -aG docker "$(id -un)"
		say "'make run' works now; log in again before you use boxbuild by itself"
	fi
	joined_docker || engine_answers || die "Docker listens at $docker_socket but does not answer; see: docker version"
}

# joined_docker succeeds if the user has joined the group and not logged in since.
joined_docker() {
	id -nG "$(id -un)" 2>/dev/null | tr ' ' '\n' | grep -qx docker && ! id -nG | tr ' ' '\n' | grep -qx docker
}

start_dockerd() {
	say "starting dockerd"
	if has_systemd; then
		quietly systemctl start docker
		return
	fi
	remove_stale_pid /var/run/docker.pid dockerd
	remove_stale_pid /var/run/docker/containerd/containerd.pid containerd
	# dockerd would wait for ever on the socket of a containerd that was killed.
	listens /run/containerd/containerd.sock || rm -f /run/containerd/containerd.sock
	detach dockerd $docker_socket
}

# remove_stale_pid removes a pid file unless it names a live process of that program.
# After a restart the number may be another's, and the daemon would not start.
remove_stale_pid() {
	[ -f "$1" ] || return 0
	case $(readlink "/proc/$(cat "$1")/exe" 2>/dev/null) in
	*/"$2") ;;
	*) rm -f "$1" ;;
	esac
}

ensure_buildkitd() {
	! listens $buildkit_socket || return 0
	need runc:runc
	pinned_buildkit buildkitd
	say "starting buildkitd"
	# By default the cache may grow to 100 GB, and blocks reserved for root count
	# as free, so it can fill the disk. Here it is kept between 10 and 20 GB.
	detach buildkitd $buildkit_socket --containerd-worker=false --oci-worker-net host \
		--oci-worker-gc-keepstorage 10000,0,20000
}

# pinned_buildkit makes sure that the program in PATH is of the pinned version.
pinned_buildkit() {
	module=github.com/moby/buildkit modfile=scripts/tools/buildkit.mod
	version=$(awk -v module=$module '$1 == module { print $2 }' $modfile)
	if have "$1" && go version -m "$(command -v "$1")" 2>/dev/null | grep -q "mod.$module.${version}[[:space:]]"; then
		return
	fi
	say "building $1 $version, which takes a few minutes the first time"
	quietly env CGO_ENABLED=0 go build -modfile=$modfile -ldflags "-s -w -X $module/version.Version=$version" -o "$tools/bin/$1" "$module/cmd/$1"
	hash -r
}

# detach starts PROGRAM so that it outlives make, and waits for its SOCKET.
detach() {
	program=$1 socket=$2 log=/var/log/$1.log
	shift 2
	(cd / && exec setsid "$program" "$@") </dev/null >>"$log" 2>&1 3>&- 4>&- &
	started=$!
	tries=600
	until listens "$socket"; do
		tries=$((tries - 1))
		if [ $tries = 0 ] || [ ! -e "/proc/$started/exe" ]; then
			tail -n 20 "$log" >&2
			die "$program did not start; its log is $log"
		fi
		sleep 0.1
	done
}
