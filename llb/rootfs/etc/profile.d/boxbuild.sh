# shellcheck shell=sh
# /etc/profile resets PATH for login shells. The tools go last, so that python3
# and pip stay the system's.
case :$PATH: in
*:/opt/devtools/bin:*) ;;
*) export PATH="$PATH:/opt/devtools/bin" ;;
esac
