# Adds to PATH what depends on the box's state: last, the programs that tools have
# installed there, and first, an rm that can deal with private folders, and the launchers of npm, Yarn, Bun and corepack.
# shellcheck shell=sh
case :$PATH: in
*:/home/box/.local/bin:*) ;;
*) export PATH="$PATH:/home/box/.local/bin" ;;
esac
# Go's folder is usually a link to that one.
case :$PATH: in
*":${GOPATH-}/bin:"*) ;;
*) [ -z "${GOPATH-}" ] || [ -L "$GOPATH/bin" ] || ! command -v go >/dev/null || export PATH="$PATH:$GOPATH/bin" ;;
esac
case :$PATH: in
*":${GEM_HOME-}/bin:"*) ;;
*) [ -z "${GEM_HOME-}" ] || export PATH="$PATH:$GEM_HOME/bin" ;;
esac
case :$PATH: in
*:/usr/local/libexec/boxbuild/corepack:*) ;;
*) ! command -v corepack >/dev/null || export PATH="/usr/local/libexec/boxbuild/corepack:$PATH" ;;
esac
case :$PATH: in
*:/usr/local/libexec/boxbuild/private:*) ;;
*) [ -z "${BOXBUILD_PRIVATE-}" ] || export PATH="/usr/local/libexec/boxbuild/private:$PATH" ;;
esac
# The host's registry must neither win over the project's nor enter its lock.
case :$PATH: in
*:/usr/local/libexec/boxbuild/npm:*) ;;
*) [ -z "${BOXBUILD_NPM_REGISTRY-}" ] || ! command -v npm >/dev/null || export PATH="/usr/local/libexec/boxbuild/npm:$PATH" ;;
esac
# Yarn 1 must be led to the registry that the gateway admits, and a later one past private folders.
case :$PATH: in
*:/usr/local/libexec/boxbuild/yarn:* | *:/var/tmp/.yarn-launcher:*) ;;
*)
	if command -v yarn >/dev/null; then
		export PATH="/usr/local/libexec/boxbuild/yarn:$PATH"
	elif command -v corepack >/dev/null; then
		# 'corepack enable' makes this link.
		export PATH="/var/tmp/.yarn-launcher:$PATH"
	fi
	;;
esac
case ${BOXBUILD_NETWORK-}:$PATH: in
*:/usr/local/libexec/boxbuild/bun:*) ;;
allowlist:*) ! command -v bun >/dev/null || export PATH="/usr/local/libexec/boxbuild/bun:$PATH" ;;
esac
