#!/bin/sh
# Shows opencode's TUI on a server that outlives it. The server listens on the
# box's own loopback, so no other container and no host on the network reaches it.
set -eu
port=14096
home=${TMPDIR:-/tmp}/.boxbuild-opencode
mkdir -p "$home"

serving() {
	curl --noproxy '*' --silent --fail --max-time 5 --output /dev/null "http://127.0.0.1:$port/global/health"
}

# fresh empties a folder for the native libraries that opencode unpacks at each
# launch and never removes.
fresh() {
	rm -rf "${home:?}/$1"
	mkdir "$home/$1"
	echo "$home/$1"
}

exec 9>"$home/attach.lock"
flock 9

# The server holds this lock for as long as it lives.
if flock --nonblock "$home/serve.lock" true; then
	echo "Starting opencode in the sandbox..."
	BUN_TMPDIR=$(fresh serve) setsid flock --close "$home/serve.lock" \
		opencode serve --hostname 127.0.0.1 --port "$port" </dev/null >/proc/1/fd/1 2>/proc/1/fd/2 9>&- &
	server=$!
fi
tries=0
until serving; do
	tries=$((tries + 1))
	if [ "$tries" -gt 600 ] || ! kill -0 "${server:-$$}" 2>/dev/null; then
		echo "boxbuild: opencode's server did not come up: see 'boxbuild sandbox logs $WORKSPACE_ID'" >&2
		exit 1
	fi
	sleep 0.2
done

# The engine does not end a TUI whose client was killed, and each holds
# hundreds of megabytes, so the newest attach takes over.
pkill -HUP --full "^opencode attach http://127.0.0.1:$port" || :

[ $# -gt 0 ] || set -- --continue
BUN_TMPDIR=$(fresh tui)
export BUN_TMPDIR
exec opencode attach "http://127.0.0.1:$port" --dir "$PWD" "$@" 9>&-
