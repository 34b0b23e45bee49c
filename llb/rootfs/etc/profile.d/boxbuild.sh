# shellcheck shell=sh
# /etc/profile resets PATH for login shells. The tools go last, so that python3
# and pip stay the system's.
case :$PATH: in
*:/opt/devtools/bin:*) ;;
*) export PATH="$PATH:/opt/devtools/bin" ;;
esac
# What was asked of conda comes first, and what came along with it last.
case :$PATH: in
*:/opt/conda/chosen:*) ;;
*) [ ! -d /opt/conda ] || export PATH="/opt/conda/chosen:$PATH:/opt/conda/bin" ;;
esac
# shellcheck source=llb/rootfs/usr/local/libexec/boxbuild/tools-path.sh
. /usr/local/libexec/boxbuild/tools-path.sh
# shellcheck source=llb/rootfs/usr/local/libexec/boxbuild/project-path.sh
. /usr/local/libexec/boxbuild/project-path.sh
