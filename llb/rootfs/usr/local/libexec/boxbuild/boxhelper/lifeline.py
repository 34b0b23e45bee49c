"""Tells services when their box ends, through the network namespace, which is all they share.

The box listens on an abstract socket and never accepts, so its end resets every connection.
"""

import contextlib
import os
import socket
import sys
import time

from .process import become

ADDRESS = "\0boxbuild-life"
DESCRIPTOR = 200  # ../helper looks for it


def hold_lifeline(*command: str) -> None:
    """Listens, in the box, and becomes the command."""
    lifeline = socket.socket(socket.AF_UNIX)
    lifeline.bind(ADDRESS)
    lifeline.listen(64)
    # The command holds it, and so does a process of its own: either may lose it.
    os.dup2(lifeline.fileno(), DESCRIPTOR)
    quiet = [(os.POSIX_SPAWN_OPEN, fd, os.devnull, os.O_RDWR, 0) for fd in (0, 1, 2)]
    holder = ["setsid", "--fork", "/bin/sleep", "infinity"]
    os.waitpid(os.posix_spawn("/usr/bin/setsid", holder, {}, file_actions=quiet), 0)
    become(command)


def connect_to_box() -> socket.socket:
    for _ in range(6000):
        lifeline = socket.socket(socket.AF_UNIX)
        if lifeline.connect_ex(ADDRESS) == 0:
            return lifeline
        lifeline.close()
        time.sleep(0.01)
    sys.exit("boxbuild: the box has ended")


def await_end_of_box(lifeline: socket.socket) -> None:
    with contextlib.suppress(OSError):
        lifeline.recv(1)
