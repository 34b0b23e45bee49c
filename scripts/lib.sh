# shellcheck shell=sh
# What the set-up scripts share. They run from the checkout's top folder.

tools=$PWD/.tools
PATH=$tools/bin:$PATH:/usr/sbin:/sbin

say() { printf 'setup: %s\n' "$*" >&2; }
die() { say "$@"; exit 1; }
have() { command -v "$1" >/dev/null 2>&1; }
is_root() { [ "$(id -u)" = 0 ]; }
has_systemd() { [ -d /run/systemd/system ]; }
need_root() { { is_root && [ "$(uname)" = Linux ]; } || die "$1"; }

# quietly shows a command's output only if it fails.
quietly() {
	output=$("$@" 2>&1 </dev/null) || {
		printf '%s\n' "$output" >&2
		die "this failed: $*"
	}
}

# may_sudo asks whether sudo may be used to do something. With no terminal it may
# only where it needs no password, as on a pipeline's machine.
may_sudo() {
	have sudo || return 1
	if [ ! -t 0 ]; then
		sudo -kn true 2>/dev/null && say "using sudo to $1"
		return
	fi
	printf 'setup: use sudo to %s? [y/N] ' "$1" >&2
	read -r answer || return 1
	case $answer in [yY] | [yY][eE][sS]) ;; *) return 1 ;; esac
}

# as_root runs one of the set-up's functions as root.
as_root() {
	if is_root; then "$@"; else sudo scripts/setup.sh --step "$@"; fi
}

# missing prints the package of each PROGRAM:PACKAGE whose program is absent.
missing() {
	for pair; do
		have "${pair%:*}" || printf '%s ' "${pair#*:}"
	done
}

# apt_install installs Debian packages. With no packages it does nothing.
apt_install() {
	[ $# -gt 0 ] || return 0
	may_install "$@"
	as_root install_packages "$@"
}

may_install() {
	have apt-get || die "install what Debian calls $*, then try again"
	is_root || may_sudo "install $*" || die "run this, then try again: sudo apt-get update; sudo apt-get install --no-install-recommends $*"
}

install_packages() {
	say "installing $*"
	# One dead third-party source fails the update, and need not stop the install.
	apt-get update -qq >/dev/null 2>&1 || say "apt-get update failed; trying with the lists that it has"
	quietly env DEBIAN_FRONTEND=noninteractive apt-get -o DPkg::Lock::Timeout=300 install -y --no-install-recommends "$@"
}

# need installs the package of each PROGRAM:PACKAGE whose program is absent.
need() {
	# shellcheck disable=SC2046 # a list of package names
	apt_install $(missing "$@")
}

setup_go() {
	have go || die "install Go $(sed -n 's/^go //p' go.mod) or later, then try again"
}

setup_python() {
	venv=$tools/python
	if cmp -s scripts/tools/python.txt "$venv/installed.txt" && "$venv/bin/mypy" --version >/dev/null 2>&1; then
		return
	fi
	python3 -c 'import ensurepip' 2>/dev/null || apt_install python3 python3-venv
	python3 -c 'import sys; sys.exit(sys.version_info < (3, 10))' || die "python3 is $(python3 --version): put 3.10 or later first in PATH, then try again"
	say "installing ruff, mypy, uv and py-rattler into .tools/"
	quietly python3 -m venv --clear "$venv"
	quietly "$venv/bin/pip" install --require-hashes --only-binary :all: --no-compile -r scripts/tools/python.txt
	mkdir -p "$tools/bin"
	for program in ruff mypy uv; do
		ln -sf "../python/bin/$program" "$tools/bin/$program"
	done
	cp scripts/tools/python.txt "$venv/installed.txt"
}

# from_conda_forge PREFIX PACKAGE[=VERSION]... makes the folder PREFIX hold these, unless it does.
from_conda_forge() {
	prefix=$1
	shift
	[ "$(cat "$prefix/installed.txt" 2>/dev/null)" != "$*" ] || return 0
	setup_go
	setup_python
	say "installing $* into $prefix"
	quietly go run ./scripts/conda "$tools/python/bin/python" "$prefix" "$@"
}
