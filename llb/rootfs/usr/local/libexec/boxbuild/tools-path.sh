# Adds to PATH what depends on the box's state: last, the programs that tools have
# installed there, and first, an rm that can deal with private folders, and npm's launcher.
# shellcheck shell=sh
case :$PATH: in
*:/home/box/.local/bin:*) ;;
*) export PATH="$PATH:/home/box/.local/bin" ;;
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
