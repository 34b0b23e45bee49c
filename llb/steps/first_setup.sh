#!/bin/sh
# Sets up the packages that unpack.sh has put in place. Arguments: the essential ones.
# shellcheck source=llb/steps/lib.sh
. /.build/step/lib.sh
# shellcheck source=llb/steps/dpkg.sh
. /.build/step/dpkg.sh

# preinst runs the scripts that dpkg would have run before it unpacked these packages.
preinst() {
	dpkg-query -Wf '${binary:Package} ${Package} ${Architecture}\n' "$@" | while read -r id package architecture; do
		[ ! -e "/var/lib/dpkg/info/$id.preinst" ] ||
			DPKG_MAINTSCRIPT_NAME=preinst DPKG_MAINTSCRIPT_PACKAGE=$package DPKG_MAINTSCRIPT_ARCH=$architecture \
				DPKG_MAINTSCRIPT_PACKAGE_REFCOUNT=1 DPKG_RUNNING_VERSION=$version DPKG_ADMINDIR=/var/lib/dpkg DPKG_ROOT='' \
				DEBCONF_PACKAGE=$package "/var/lib/dpkg/info/$id.preinst" install </dev/null
	done
}

# unpacked lists those of the named packages, or of all, that are still to be set up.
unpacked() {
	dpkg-query -Wf '${db:Status-Status} ${Package}\n' "$@" | sed -n 's/^unpacked //p'
}

skip_fsync ""
version=$(dpkg-query -Wf '${Version}' dpkg)
# These make what other maintainer scripts assume: an awk, the users, the folders.
for package in mawk base-passwd base-files dpkg libc6; do
	preinst $package
	quietly dpkg --force-depends --no-triggers --configure $package
done
# shellcheck disable=SC2046 # package names are plain
{
	preinst $(unpacked "$@")
	dpkg --no-triggers --configure $(unpacked "$@")
	add_user
	preinst $(unpacked)
}
exec sh /.build/step/configure.sh
