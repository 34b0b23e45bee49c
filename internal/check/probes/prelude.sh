# shellcheck shell=bash
# Every probe starts with this. A probe passes with 0 and is skipped with 77. It
# prints only its verdict, so commands' output goes to $out.
set -u
out=$(mktemp) || exit

fail() {
	echo "$*"
	exit 1
}

skip() {
	echo "$*"
	exit 77
}

# blame WHAT fails with the end of the last command's output.
blame() { fail "$*"$'\n'"$(tail -n 12 "$out")"; }

# works COMMAND... and refuses COMMAND... expect success and failure.
works() { "$@" >"$out" 2>&1 || blame "'$*' exited with $?"; }
refuses() { if "$@" >"$out" 2>&1; then blame "'$*' succeeded, and should not have"; fi; }

# says TEXT... and omits TEXT look at the last command's output.
says() {
	for text; do
		grep -qF -- "$text" "$out" || blame "expected '$text' in the output"
	done
}
omits() { if grep -qF -- "$1" "$out"; then blame "did not expect ${1@Q} in the output"; fi; }
