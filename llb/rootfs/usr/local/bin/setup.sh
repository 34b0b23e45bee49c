#!/bin/sh
# Installs a project's packages into its venv. The help and the refusal use only
# the shell's builtins, because they must work on any host.

for word; do
	case $word in
	-h | --help | help)
		printf '%s\n' \
			"Usage: setup.sh [ml] [web] | gpu | remove [--yes]" \
			"" \
			"Installs a project's packages into \$VENV_DIR (default /workspace/.venv)," \
			"never into the image. With no argument it shows what is installed, and a menu." \
			"" \
			"  ml      NumPy, pandas and scikit-learn, pinned and hash-checked" \
			"  web     FastAPI, Django, Flask, uvicorn and gunicorn, likewise" \
			"  gpu     how to choose and check PyTorch and TensorFlow; installs nothing" \
			"  remove  take out what ml and web brought in, and keep everything else;" \
			"          asks first, unless given --yes" \
			"" \
			"It runs inside the box:" \
			"  boxbuild run setup.sh web" \
			"  boxbuild run -e VENV_DIR=/workspace/api/.venv setup.sh ml web" \
			"" \
			"NO_COLOR turns colour off. FORCE_COLOR turns it on without a terminal."
		exit 0
		;;
	esac
done

if [ ! -d /usr/share/boxbuild/stacks ]; then
	printf '%s\n' "setup.sh: this is not the box, so nothing was installed. Run: boxbuild run setup.sh${*:+ $*}" >&2
	exit 1
fi

exec /opt/devtools/bin/python -BEs /usr/local/libexec/boxbuild/setup_main.py "$@"
