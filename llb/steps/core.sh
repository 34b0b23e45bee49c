#!/bin/sh
# Makes the core, on which every other step runs: the essential set, Python and
# the box's user. The root is a base image, or empty but for a busybox in PATH.
# shellcheck source=llb/steps/lib.sh
. /.build/step/lib.sh
# shellcheck source=llb/steps/dpkg.sh
. /.build/step/dpkg.sh

# bootstrap does what debootstrap does: dpkg and the maintainer scripts need
# the essential set's files before any of it can be installed.
bootstrap() {
	cd /.build/essential
	# base-files comes first, for the /bin and /lib links that others unpack through.
	for deb in base-files.deb $(printf '%s\n' *.deb | grep -vx base-files.deb); do
		ar -p "$deb" data.tar | tar -x -C /
	done
	# shellcheck disable=SC2046 # the patterns are meant to match files
	rm -rf $(sed -n 's/^path-exclude=//p' /.build/step/dpkg.cfg)
	mkdir -p /var/lib/dpkg
	: >/var/lib/dpkg/status
	# busybox's shell prefers its own applets to PATH, so the real one takes over.
	PATH=/usr/sbin:/usr/bin exec /usr/bin/dash "$0" unpacked
}

install_essential() {
	cd /.build/essential
	# These make what other maintainer scripts assume: an awk, the users, the folders.
	set -- mawk.deb base-passwd.deb base-files.deb dpkg.deb libc6.deb
	for deb; do
		quietly dpkg --force-depends --no-triggers --install "$deb"
	done
	# All of the set is usable already, so its Pre-Depends hold in effect.
	# shellcheck disable=SC2046 # package names are plain
	quietly dpkg --force-depends --no-triggers --unpack $(printf '%s\n' *.deb | grep -vxF "$(printf '%s\n' "$@")")
	dpkg --configure --pending
}

install_debs() {
	unpack_debs "$1"
	dpkg --configure --pending
}

# The user is made here because later packages add to the same files. A base
# image may have given uid 1000 to someone else.
add_user() {
	name=$(awk -F: '$3 == 1000 { print $1; exit }' /etc/passwd)
	for file in /etc/passwd /etc/shadow /etc/group /etc/gshadow; do
		[ -z "$name" ] || [ ! -e "$file" ] || sed -Ei "/^$name:/d; s/([:,])$name(,|\$)/\\1/; s/,\$//" "$file"
	done
	[ -z "$name" ] || rm -rf "/home/${name:?}"
	echo 'box:x:1000:1000:box:/home/box:/bin/bash' >>/etc/passwd
	echo 'box:x:1000:' >>/etc/group
	[ ! -e /etc/shadow ] || echo 'box:*:::::::' >>/etc/shadow
	[ ! -e /etc/gshadow ] || echo 'box:*::' >>/etc/gshadow
}

[ -e /usr/bin/dpkg ] || bootstrap
cp /.build/step/dpkg.cfg /etc/dpkg/dpkg.cfg.d/boxbuild
if [ -e /.build/python/libeatmydata1.deb ]; then
	dpkg-deb -x /.build/python/libeatmydata1.deb /.build/tmp/early
	skip_fsync /.build/tmp/early
fi
if [ "${1-}" = unpacked ]; then
	install_essential
elif [ -d /.build/essential ]; then
	install_debs /.build/essential
fi
[ ! -d /.build/python ] || install_debs /.build/python
add_user
finish_layer
