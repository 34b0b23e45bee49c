# Becomes the next program of the same name in PATH. A shell remembers the shim,
# and so looks anew each time: see ../project-path.sh.
# shellcheck shell=sh
boxbuild_rest=${PATH#*/boxbuild/shims:}:
while [ -n "$boxbuild_rest" ]; do
	boxbuild_dir=${boxbuild_rest%%:*} boxbuild_rest=${boxbuild_rest#*:}
	case $boxbuild_dir in
	*/boxbuild/shims) continue ;;
	*/.active) [ ! -x "$boxbuild_dir/python" ] || boxbuild_dir=${boxbuild_dir%.active}bin ;;
	esac
	[ ! -x "$boxbuild_dir/${0##*/}" ] || exec "$boxbuild_dir/${0##*/}" "$@"
done
echo "${0##*/}: not found" >&2
exit 127
