# shellcheck shell=bash
# Usage: TITLE
# opencode's server makes a session without calling a model.
opencode serve --hostname 127.0.0.1 --port 4096 >"${out:?}.log" 2>&1 &
server=$!
until grep -qs listening "$out.log"; do
	kill -0 "$server" 2>/dev/null || fail "'opencode serve' ended: $(tail -n 12 "$out.log")"
	sleep 0.1
done
works curl --silent --show-error --fail-with-body --noproxy '*' --json "{\"title\":\"$1\"}" http://127.0.0.1:4096/session
kill "$server"
wait "$server" 2>/dev/null
exit 0
