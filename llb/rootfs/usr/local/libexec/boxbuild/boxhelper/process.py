"""Starts the commands that are the user's."""

import os
import signal
import sys


def become(command: tuple[str, ...]) -> None:
    # Python ignores these two, and a command would inherit that.
    for number in signal.SIGPIPE, signal.SIGXFSZ:
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execvp(command[0], command)
    except OSError as error:
        print(f"boxbuild: cannot run {command[0]}: {error.strerror}", file=sys.stderr, flush=True)
        os._exit(127)
