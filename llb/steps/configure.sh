#!/bin/sh
# Sets up the packages of a stage after the core, whatever they are. Those in
# /.build/debs, if there are any, are unpacked first.
# shellcheck source=llb/steps/lib.sh
. /.build/step/lib.sh
# shellcheck source=llb/steps/dpkg.sh
. /.build/step/dpkg.sh

# lend writes a file, of a path, a mode and lines, that is there only while the
# maintainer scripts run.
lend() {
	path=$1 mode=$2
	shift 2
	[ ! -e "$path" ] || return 0
	mkdir -p "${path%/*}"
	printf '%s\n' "$@" >"$path"
	chmod "$mode" "$path"
	lent="$lent $path"
}

lent=
skip_fsync ""
: >/.build/tmp/before
# 101 tells invoke-rc.d and deb-systemd-invoke to start no service.
lend /usr/sbin/policy-rc.d 755 '#!/bin/sh' 'exit 101'
# A cluster has a random identifier, and the box could not write to it anyway.
if [ -e /.build/debs/postgresql-common.deb ] || [ -e /usr/bin/pg_createcluster ]; then
	lend /etc/postgresql-common/createcluster.d/boxbuild.conf 644 'create_main_cluster = false'
fi
# Manuals are left out, but Java's script fails if it cannot link to its own.
manuals=
for folder in /usr/share/man /usr/share/man/man1; do
	[ -d $folder ] || { mkdir $folder && manuals="$folder $manuals"; }
done

[ ! -d /.build/debs ] || unpack_debs /.build/debs
dpkg --configure --pending
# shellcheck disable=SC2086 # the paths are plain
rm -f $lent
for folder in $manuals; do
	rmdir --ignore-fail-on-non-empty "$folder"
done

# The locales package generates none by itself, and this is the one that programs ask for.
if [ -f /usr/share/i18n/locales/en_US ] && [ ! -d /usr/lib/locale/en_US.utf8 ]; then
	localedef --no-archive -i en_US -f UTF-8 en_US.UTF-8
fi

# dpkg gives a file the time that it has in its .deb, so those of this step's
# time are the ones that a script wrote.
: >/.build/tmp/after
find / -xdev -path /.build -prune -o -type f -newer /.build/tmp/before ! -newer /.build/tmp/after -print0 >/.build/tmp/written
python3 -I -S -B /.build/step/tidy_packages.py </.build/tmp/written
finish_layer
