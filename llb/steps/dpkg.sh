# What the steps that run dpkg share.
# shellcheck shell=sh
# The scripts start thousands of programs, each of which would load a locale.
export LC_ALL=C DEBIAN_FRONTEND=noninteractive DEBCONF_NONINTERACTIVE_SEEN=true
export DPKG_FORCE=security-mac,downgrade,unsafe-io,confnew

# A base image's files have times of their own, which must stay. What this step
# changed is told apart by a mark, which the sleep puts a clock tick ahead.
if [ -n "${BASE_IMAGE-}" ]; then
	: >/.build/tmp/started
	sleep 0.05
fi

# skip_fsync spares dpkg and the maintainer scripts some thousands of waits for
# the disk, if it finds libeatmydata under the given root. BuildKit keeps
# nothing of a step that was cut short, so those waits protect nothing.
skip_fsync() {
	for library in "$1"/usr/lib/*/libeatmydata.so*; do
		[ ! -f "$library" ] || export LD_PRELOAD="$library"
	done
}

# quietly shows dpkg's complaints only if it fails.
quietly() {
	"$@" 2>/.build/tmp/complaints && return
	cat /.build/tmp/complaints >&2
	return 1
}

# unpack_debs unpacks every .deb of a folder that decompress.sh filled. dpkg
# refuses to unpack a package whose Pre-Depends are not yet configured. So each
# round installs what dpkg accepts, until nothing is left or nothing moves.
unpack_debs() (
	cd "$1" || exit
	left=$(ls)
	# shellcheck disable=SC2086 # package names are plain
	until dpkg --abort-after=99999 --no-triggers --auto-deconfigure --unpack $left 2>/.build/tmp/complaints; do
		# dpkg ends its complaints with a list of the files that it refused.
		before=$left left=$(sed -n 's/^ \([^ ]*\.deb\)$/\1/p' /.build/tmp/complaints)
		if [ -z "$left" ] || [ "$left" = "$before" ]; then
			cat /.build/tmp/complaints >&2
			exit 1
		fi
		dpkg --abort-after=99999 --configure --pending 2>/dev/null || true
	done
)

# add_user comes early, because later packages add to the same files. A base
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

# finish_layer removes what records the time or the machine of the build,
# also for packages that a team is likely to add.
finish_layer() {
	rm -f /var/log/dpkg.log /var/log/alternatives.log /var/cache/ldconfig/aux-cache \
		/var/lib/dpkg/*-old /var/cache/debconf/*-old \
		/etc/machine-id /var/lib/dbus/machine-id /etc/ssh/ssh_host_* \
		/var/cache/man/index.db /var/cache/man/*/index.db /var/cache/fontconfig/*.cache-* /var/log/fontconfig.log \
		/etc/passwd- /etc/group- /etc/shadow- /etc/gshadow- /etc/subuid- /etc/subgid-
	fix_times / ${BASE_IMAGE:+-cnewer /.build/tmp/started}
}
