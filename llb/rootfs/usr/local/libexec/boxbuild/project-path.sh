# Puts the project's venv first in PATH once `setup.sh project` has filled it,
# which it marks with a link .active to the venv's bin.
#
# Until then PATH holds that link's name, so that a shell or an agent that is
# already running finds the venv the moment that it is there.
# shellcheck shell=sh disable=SC3043
boxbuild_project_path() {
	local venv="${VENV_DIR:-/workspace/.venv}" first file
	[ -n "${VENV_DIR-}" ] || [ -x "$venv/.active/python" ] || [ ! -d "$venv-box" ] || venv=$venv-box
	case $venv in
	*:*) return 0 ;;
	/*) ;;
	*) venv=$PWD/$venv ;;
	esac
	case :$PATH: in
	*":$venv/bin:"* | *":$venv/.active:"*) return 0 ;;
	esac
	first=$venv/.active
	if [ -x "$first/python" ]; then
		first=$venv/bin
	else
		# A shell remembers where it found python. Only a project pays for the cure.
		# A sandbox has its projects one folder down.
		for file in /workspace/pyproject.toml /workspace/setup.py /workspace/pylock.toml /workspace/*requirements* \
			/workspace/*/pyproject.toml /workspace/*/setup.py /workspace/*/pylock.toml /workspace/*/requirements.txt; do
			[ ! -e "$file" ] || first=/usr/local/libexec/boxbuild/shims:$venv/.active
		done
	fi
	export PATH="$first:$PATH"
}
boxbuild_project_path
unset -f boxbuild_project_path
