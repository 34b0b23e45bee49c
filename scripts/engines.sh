#!/bin/sh
# Unpacks the engines of the conformance suite beside the machine's own Docker,
# without installing them. They are outside the checkout because the suite runs
# some as an ordinary user, who may not be able to enter it. With the argument
# "docker" it unpacks that one alone.
set -eu
cd "$(dirname "$0")/.."
. scripts/lib.sh

engines=/var/cache/boxbuild-engines

# unpack NAME PACKAGE... takes packages from Debian testing, on the mirror that
# apt already uses and checked by apt, with lists of its own.
unpack() (
	name=$1
	shift
	[ ! -d "$engines/$name" ] || exit 0
	say "unpacking Debian testing's $* into $engines"
	# On the same file system, the last step is a rename, which cannot be half done.
	scratch=$(mktemp -d -p $engines)
	trap 'rm -rf "$scratch"' EXIT
	chmod 755 "$scratch"
	cd "$scratch"
	quietly apt-get update
	# shellcheck disable=SC2016 # apt's own syntax
	mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | head -n 1)
	[ -n "$mirror" ] || die "the conformance suite takes $* from Debian testing, and apt has no Debian mirror here"
	echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror testing main" >sources.list
	mkdir -p lists/partial parts root
	cat >apt.conf <<-CONF
		Dir::Etc::SourceList "$scratch/sources.list";
		Dir::Etc::SourceParts "$scratch/parts";
		Dir::State::Lists "$scratch/lists";
		Dir::State::Status "/dev/null";
		Dir::Cache::pkgcache "";
		Dir::Cache::srcpkgcache "";
	CONF
	quietly apt-get -c apt.conf update
	quietly apt-get -c apt.conf download "$@"
	for deb in ./*.deb; do
		dpkg-deb -x "$deb" root
	done
	mv root "$engines/$name"
)

mkdir -p $engines
unpack docker docker.io containerd
[ "${1-}" != docker ] || exit 0

need rootlesskit:rootlesskit newuidmap:uidmap catatonit:catatonit slirp4netns:slirp4netns setpriv:util-linux
unpack qemu qemu-user

from_conda_forge $engines/podman podman=5.8.2
