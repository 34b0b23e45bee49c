# What the steps that run dpkg share.
# shellcheck shell=sh
export DEBIAN_FRONTEND=noninteractive DEBCONF_NONINTERACTIVE_SEEN=true
export DPKG_FORCE=security-mac,downgrade,unsafe-io,confnew

# A base image's files have times of their own, which must stay. What this step
# changed is told apart by a mark, which the sleep puts a clock tick ahead.
if [ -n "${BASE_IMAGE-}" ]; then
	: >/.build/tmp/started
	sleep 0.05
fi

# install_debs installs every .deb of a folder that decompress.sh filled.
install_debs() (
	cd "$1"
	cat ./*.control >/.build/tmp/available
	dpkg --update-avail /.build/tmp/available >/dev/null
	for deb in *.deb; do echo "${deb%.deb} install"; done | dpkg --set-selections

	# A Pre-Depends must be configured before its dependent is even unpacked.
	# dpkg works out that order itself.
	while next=$(dpkg --predep-package); do
		name=$(echo "$next" | sed -n 's/^Package: //p')
		dpkg --no-triggers --install "$name.deb"
		: >"/.build/tmp/$name.deb.done"
	done
	set --
	for deb in *.deb; do
		[ -e "/.build/tmp/$deb.done" ] || set -- "$@" "$deb"
	done
	[ $# -eq 0 ] || dpkg --no-triggers --auto-deconfigure --unpack "$@"
	dpkg --configure --pending
	dpkg --clear-avail
)

# finish_layer removes what records the time or the machine of the build.
finish_layer() {
	rm -f /var/log/dpkg.log /var/log/alternatives.log /var/cache/ldconfig/aux-cache \
		/var/lib/dpkg/*-old /var/cache/debconf/*-old \
		/etc/passwd- /etc/group- /etc/shadow- /etc/gshadow- /etc/subuid- /etc/subgid-
	fix_times / ${BASE_IMAGE:+-cnewer /.build/tmp/started}
}
