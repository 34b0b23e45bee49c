#!/bin/sh
# Adds to a base image what the other steps need: the essential set, Python and the box's user.
# shellcheck source=llb/steps/lib.sh
. /.build/step/lib.sh
# shellcheck source=llb/steps/dpkg.sh
. /.build/step/dpkg.sh

cp /.build/step/dpkg.cfg /etc/dpkg/dpkg.cfg.d/boxbuild
if [ -e /.build/python/libeatmydata1.deb ]; then
	dpkg-deb -x /.build/python/libeatmydata1.deb /.build/tmp/early
	skip_fsync /.build/tmp/early
fi
for stage in /.build/essential /.build/python; do
	[ -d $stage ] || continue
	unpack_debs $stage
	dpkg --configure --pending
done
add_user
finish_layer
