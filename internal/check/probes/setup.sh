# shellcheck shell=bash
# Usage: NAME==VERSION...  (all pins of the ml and web stacks)
unset VENV_DIR NO_COLOR FORCE_COLOR
escape=$'\e['

works setup.sh </dev/null
says /opt/devtools pytest "1) ml" "2) web" "3) gpu" "4) remove"
omits "$escape"
works env FORCE_COLOR=1 setup.sh <<<""
says "$escape"
works env FORCE_COLOR=1 NO_COLOR=1 setup.sh </dev/null
omits "$escape"
works setup.sh --help
says "boxbuild run setup.sh"
refuses setup.sh no-such-stack
works setup.sh gpu
says PyTorch TensorFlow
[[ ! -e .venv ]] || fail "setup.sh made a venv without installing a stack"

if ! setup.sh web >"${out:?}" 2>&1; then
	grep -q 'stack is locked for Python' "$out" &&
		skip "the menu works; the stacks are locked for another Python than the one that this box has chosen"
	grep -Eq 'Retrying \(Retry|Could not fetch URL' "$out" &&
		skip "the menu works; installing was not checked, because the box cannot reach the Python index"
	blame "'setup.sh web' failed"
fi
works setup.sh <<<1
works .venv/bin/pip list --format=freeze
for pin; do
	tr _ - <"$out" | grep -qixF -- "$pin" || blame "the venv lacks $pin"
done
works .venv/bin/python -c 'import django, fastapi, flask, gunicorn, numpy, uvicorn'

# A package installed by hand, which needs one that a stack brought in.
site=$(echo .venv/lib/python*/site-packages)
mkdir "$site/mine-1.dist-info"
printf 'Metadata-Version: 2.1\nName: mine\nVersion: 1\nRequires-Dist: jinja2\n' >"$site/mine-1.dist-info/METADATA"

works setup.sh remove <<<n
says "[y/N]"
[[ -d $site/fastapi ]] || fail "'setup.sh remove' went ahead after a no"
works setup.sh <<<$'4\ny'
works .venv/bin/pip list --format=freeze
left=$(cut -d= -f1 "$out" | tr '[:upper:]' '[:lower:]' | sort | xargs)
[[ $left == "jinja2 markupsafe mine pip" ]] || fail "'setup.sh remove' should leave jinja2 markupsafe mine pip, and left: $left"
echo "ml and web installed at their $# pins, and removed"
