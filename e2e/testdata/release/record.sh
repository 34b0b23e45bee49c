#!/bin/bash
# record.sh BINARY wrote the files beside it, as root on Docker, with a boxbuild built from 9bbc65d.
# They are what users of that release have. Never write them again: give the next release a folder of its own.
set -euo pipefail
binary=$(realpath "$1") samples=$(dirname "$(realpath "$0")")

# Names of volumes and records are hashes of paths, so the test unpacks to this same folder.
root=/tmp/boxbuild-release
mkdir $root
cd $root
export XDG_STATE_HOME=$root/state BOXBUILD_HARNESS=starter
unset BOXBUILD_TRUST
scratch=$(mktemp -d)
trap 'kill $(jobs -p); rm -rf "$scratch"' EXIT
export GIT_CONFIG_GLOBAL=$scratch/.gitconfig
printf '%s\n' '[user]' 'name = Sample' 'email = sample@example.com' '[safe]' 'directory = *' >"$GIT_CONFIG_GLOBAL"

# The test puts servers of its own in place of these ports.
python3 -c 'import http.server, threading
class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.send_response(200); self.send_header("Content-Type", "application/json"); self.end_headers()
        self.wfile.write(b"""{"usage": {"prompt_tokens": 7, "completion_tokens": 2}}""")
    do_GET = do_POST
for port in 18901, 18902, 18903:
    threading.Thread(target=http.server.HTTPServer(("127.0.0.1", port), Handler).serve_forever).start()' 2>/dev/null &
echo "{version: 0.1, http: {addr: '127.0.0.1:18904'}, storage: {filesystem: {rootdirectory: $scratch}}}" >"$scratch/registry.yml"
docker-registry serve "$scratch/registry.yml" >/dev/null 2>&1 &

# Only locking and building get this machine's mirrors and certificates.
online() { "$binary" "$@"; }
boxbuild() {
	env -i PATH="$PATH" HOME="$scratch" XDG_STATE_HOME="$XDG_STATE_HOME" XDG_CACHE_HOME="$HOME/.cache" SSL_CERT_FILE="$scratch/ca.pem" TZ=UTC \
		PIP_CONFIG_FILE=/dev/null PIP_INDEX_URL=http://127.0.0.1:18901/simple NPM_CONFIG_REGISTRY=http://127.0.0.1:18901/npm \
		OPENCODE_API_KEY=sample-key BOXBUILD_PROVIDER_URL=http://127.0.0.1:18902/v1 "$binary" "$@"
}
openssl req -x509 -newkey ed25519 -nodes -subj /CN=sample -keyout /dev/null -out "$scratch/ca.pem" 2>/dev/null
project() { mkdir "$root/$1"; cd "$root/$1"; cat >boxbuild.toml; }
lock() { chown -R 1000:1000 .; online trust; online pins update; online trust; }

mkdir data
echo rows >data/rows
project shop <<'TOML'
harness = "starter"

[run]
network = "allowlist"
allow = ["host.docker.internal:18903"]
hide = [".env.*", "!.env.example", "notes/"]
private = ["node_modules", "~/.cargo"]
mounts = ["../data:/data:ro"]
memory = "1g"

[services.files]
port = 9000
command = ["sh", "-c", "echo start >>starts; exec python3 -m http.server $PORT"]
TOML
mkdir notes
echo mine | tee notes/mine >.env.local
printf '%s\n' .env.local notes node_modules .venv >.gitignore
echo one >cart
lock
online image --progress quiet
git init -qb main --template=
git add -A
git commit -qm start
chown -R 1000:1000 .

# shellcheck disable=SC2016 # expanded in the box
{
	keep='for d; do mkdir -p "$d"; echo "$d" >"$d/kept"; done'
	boxbuild run sh -ec "$keep" sh /var/lib/box/{bin,lib} /home/box/.local/{share/opencode,state} /home/box/.cache /home/box/.cargo node_modules
	boxbuild run --max-tokens 100 sh -c 'curl -sS localhost:9000/starts host.docker.internal:18903 "$PIP_INDEX_URL/" https://host.docker.internal:18904
		curl -sS -d {} "$(printenv OPENCODE_CONFIG_CONTENT | jq -r .provider.opencode.options.baseURL)/chat/completions"'

	commit='echo "$0" >"$0"; git add "$0"; git -c user.name=Agent -c user.email=agent@example.com commit -qm "$0"'
	boxbuild run --clone task sh -ec "$commit" applied
	boxbuild work apply task
	boxbuild run --clone task sh -ec "$commit; echo edited >cart; echo clone >~/.local/state/kept" committed
	chown -R 1000:1000 .

	boxbuild sandbox create w --runtime runc --repo app=. -- sh -c 'curl -fsS localhost:9000/starts "$PIP_INDEX_URL/"; echo; exec sleep infinity'
	boxbuild sandbox start w
	boxbuild sandbox exec w sh -ec "$keep" sh /workspace /var/tmp /home/box/.local/state /home/box/.cargo /workspace/app/node_modules
	boxbuild sandbox inspect w
	boxbuild sandbox stop w --reason 'end of day'
	boxbuild sandbox create open --network open --max-tokens 100
	boxbuild sandbox create gone --no-services
	boxbuild sandbox destroy gone
	boxbuild sandbox events >"$samples/events.jsonl"
	boxbuild sandbox list --json >"$samples/sandboxes.json"
}
online image --tag 127.0.0.1:18904/box:1 --push --compression uncompressed --progress quiet
boxbuild export kubernetes --provider-url https://models.example/v1 --name shop --image 127.0.0.1:18904/box:1 -o "$samples/kubernetes.yaml"
boxbuild export devcontainer --provider-url https://models.example/v1 -o "$scratch/editor"
cp "$scratch"/editor/*ml "$samples/compose.yaml"

project presets <<'TOML'
harness = "starter"
services.cache.preset = "redis"
TOML
(
	XDG_STATE_HOME=$scratch
	lock
	online image --progress quiet
	boxbuild run --network none redis-cli set kept released
	rm boxbuild.lock
)

# A venv is too large to keep, so only its record is.
mkdir $root/venv
chown 1000:1000 $root/venv
cd $root/venv
XDG_STATE_HOME=$scratch online run setup.sh web
cp .venv/.setup-pkgs "$samples/../setup/released.setup-pkgs"
docker volume ls -q --filter label=boxbuild.state=$root/venv | xargs docker volume rm

# This project has every key, and is only locked.
tar -c -C "$scratch" ca.pem | docker import - sample-service >/dev/null
skopeo copy --quiet --dest-tls-verify=false docker-daemon:sample-service:latest docker://127.0.0.1:18904/search:8
docker rmi sample-service
project every-key <<'TOML'
base = "debian-13"
agent = "opencode"
harness = "starter"

[packages]
apt = ["tree"]
apt-components = ["non-free"]
conda = ["jq=1"]
python = ["pre-commit"]
npm = ["prettier@3"]

[files]
"/etc/team.conf" = "team.conf"
"/etc/usage.json" = { url = "http://127.0.0.1:18903/usage.json", mode = "444" }

[env]
PATH = "/opt/team:$PATH"

[image]
registry = "127.0.0.1:18904/team/box"

[run]
network = "open"
join = "backend"
ports = ["8000"]
provider = "openai"
provider-url = "https://models.example/v1"
provider-header = "api-key"
max-tokens = 5000
cpus = 1.5
cpu-shares = 512
pids = 256
user = "1000:1000"
runtime = "runsc"

[services.db]
preset = "postgres"
args = ["-c", "fsync=off"]

[services.search]
image = "127.0.0.1:18904/search:8"
port = 7700
data = "/data"
env.MODE = "test"
TOML
echo ours >team.conf
lock
# The lock names the channel's host, which this project does not.
sed -i -E 's|https://[^/"]*/conda-forge|https://conda.example/conda-forge|' boxbuild.lock
online trust

cd $root
rm -r venv
clone=$(jq -r .id state/boxbuild/clones-v1/*.json)
mapfile -t containers < <(jq -r '.[].containerId' "$samples/sandboxes.json")
docker inspect "${containers[@]}" | jq 'map({Id, Name, Image, Config, HostConfig, Mounts: [.Mounts[] | select(.Name) | {Name, Destination}]})' >"$samples/containers.json"
ours=$(jq -r --arg root $root --arg clone "$clone" '[$root, $clone, .[].id] | join("|")' "$samples/sandboxes.json")
docker volume ls -q | xargs docker volume inspect >"$scratch/volumes.json" || true # Another program may remove one meanwhile.
jq --arg ours "$ours" 'map(select(tostring | test($ours)))' "$scratch/volumes.json" >"$scratch/ours.json"
docker rm "${containers[@]}"
mkdir volumes
jq -r '.[] | "\(.Name) \(.Mountpoint)"' "$scratch/ours.json" | while read -r name folder; do
	cp -a "$folder" "volumes/$name"
	docker volume rm "$name"
done
jq 'map({Name, Labels})' "$scratch/ours.json" >"$samples/volumes.json"
# The machine's own certificates, which the sandboxes mount, are no part of a sample.
grep -rl 'BEGIN CERTIFICATE' . | xargs -n 1 cp "$scratch/ca.pem"
tar --numeric-owner --sort=name --exclude '*.sample' -czf "$samples/files.tar.gz" .
rm -r $root
