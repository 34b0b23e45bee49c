# shellcheck shell=sh disable=SC2154 # land.go sets the variables, and defines git and restore
# Lands an apply on the host atomically. It keeps running even if boxbuild is killed.
# The exit code is 1 if nothing was changed, 3 if that is for a full disk, and 2 if the
# files could not be put back.

# The user's PATH may lead to programs that the work has changed.
run() { command -p "$@"; }
update_index() { GIT_INDEX_FILE=$scratch/index git "$@"; }
# edit_index makes the edits in a file, if there are any.
edit_index() { [ ! -s "$1" ] || update_index update-index --replace -z --index-info <"$1"; }

# put_back moves a saved file to its path. mv would move it into a folder that is still there.
put_back() { [ ! -d "$2" ] && run mv -f "$scratch/old/$1" "$2"; }

can_check_out() { update_index read-tree --dry-run -m -u "$from" "$to"; }

# A refresh looks at every file, and is needed only if one that is to change has been touched.
prepare() {
	{ [ ! -f "$index" ] || run cp -p "$index" "$scratch/index"; } &&
		edit_index "$scratch/before" &&
		if ! can_check_out 2>/dev/null; then
			update_index update-index -q --ignore-submodules --refresh && can_check_out
		fi
}

check_out() {
	update_index read-tree -m -u "$from" "$to" &&
		edit_index "$scratch/after"
}

# Git sees a pack once its index is there. The branch moves last, since that cannot be undone.
publish() {
	run mkdir -p "$objects/pack" &&
		run mv -f "$scratch"/new/*.pack "$objects/pack" &&
		run mv -f "$scratch"/new/* "$objects/pack" &&
		git update-ref "$keeper_ref" "$keeper" &&
		if [ -d "$scratch/merge" ]; then
			run mv -f "$scratch"/merge/* "$git_dir" || ! run rm -f "$git_dir/MERGE_HEAD" "$git_dir/MERGE_MSG"
		else
			git update-ref -m 'boxbuild work apply' "$ref" "$tip" "$head"
		fi
}

# Git does not always say why it could not write.
cause() {
	if run dd if=/dev/zero of="$scratch/room" bs=65536 count=1 2>/dev/null; then code=1; else code=3; fi
	run rm -f "$scratch/room"
	return $code
}

if [ -z "$to" ]; then
	publish || cause || exit
	exit 0
fi

if [ -e "$index.lock" ]; then
	echo "another git is at work; try again, or remove $index.lock if there is none"
	exit 1
fi
(set -C && : >"$index.lock") || cause || exit
trap 'run rm -f "$index.lock"' EXIT
prepare || cause || exit
if ! { check_out && publish; }; then
	cause
	restore || exit 2
	exit $code
fi
run mv -f "$scratch/index" "$index" || exit 2
git update-ref ORIG_HEAD "$head" || true
