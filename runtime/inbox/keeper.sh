#!/bin/sh
# The main process of a sandbox. It runs the sandbox's command, if there is
# one, and otherwise only keeps the container alive.

# The engine signals this process alone, and kills all others the moment that
# it ends. So the grace of a stop is passed on to them here.
stop() {
	trap '' TERM
	set -- /proc/[0-9]*
	kill -s TERM -- -1 2>/dev/null
	for process; do
		case ${process#/proc/} in 1 | "$$") continue ;; esac
		while [ -e "$process" ]; do sleep 0.05; done
	done
	echo "sandbox $WORKSPACE_ID stopped"
	exit 143
}
trap stop TERM

echo "sandbox $WORKSPACE_ID started"
: >/tmp/.boxbuild-ready

if [ $# -gt 0 ]; then
	# A shell starts background commands with these two signals ignored.
	env --default-signal=INT,QUIT -- "$@" &
	wait $!
	exit
fi

# Waiting on a pipe that nobody writes to needs no child, which could be killed
# or fail to start at the limit of processes.
mkfifo /tmp/.boxbuild-idle
exec 3<>/tmp/.boxbuild-idle
rm /tmp/.boxbuild-idle
while :; do read -r _ <&3; done
