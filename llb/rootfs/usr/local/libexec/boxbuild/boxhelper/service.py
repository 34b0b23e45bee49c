"""Supervises a service, in a container beside the box."""

import contextlib
import os
import sys
import time
from signal import SIG_IGN, SIGALRM, SIGKILL, SIGTERM, alarm, signal

from .lifeline import await_end_of_box, connect_to_box
from .process import become

GRACE = 20
STATE = "/var/lib/box"


def check_version(package: str, show: str) -> None:
    with os.popen(show) as output:
        words = output.read().replace("=", " ").split()
    major = next((word.split(".")[0] for word in words if word[0].isdigit()), None)
    if major is None:
        sys.exit(f"boxbuild: the box's image has no working {package}; add it as a conda package")
    if not os.path.isdir("data"):
        with open("version", "w") as file:
            print(major, file=file, flush=True)
            os.fsync(file)
    with open("version") as file:
        made_by = file.read().strip()
    if made_by != major:
        sys.exit(
            f"boxbuild: the data is of {package} {made_by}, and the box has {package} {major}.\n"
            f"Nothing was changed. To keep or export it: boxbuild add conda:{package}={made_by}\n"
            f"To start empty: boxbuild reset services {os.environ['BOXBUILD_SERVICE']}"
        )


def make_data(setup: str) -> None:
    """Makes the folder atomically."""
    if os.system(f"rm -rf data.new && mkdir -m 700 data.new && cd data.new && {setup or ':'}") != 0:
        sys.exit("boxbuild: the data folder could not be set up")
    os.rename("data.new", "data")


def serve(*options: str) -> None:
    """Is run, for as long as the box lives."""
    lifeline = connect_to_box()
    if os.fork() == 0:
        await_end_of_box(lifeline)
        os.kill(os.getppid(), SIGTERM)
        os._exit(0)
    run(*options)


def run(stop: str, package: str, show_version: str, setup: str, *command: str) -> None:
    """Runs a server in its data folder, and passes SIGTERM on as the signal numbered stop.

    A preset names its package, and the scripts that show its version and fill a new folder.
    """
    os.chdir(STATE)
    if package:
        check_version(package, show_version)
    if not os.path.isdir("data"):
        make_data(setup)
    os.chdir("data")
    os.environ["PWD"] = os.getcwd()
    server = os.fork()
    if server == 0:
        os.setsid()
        become(command)
    asked = False

    def on_term(*_: object) -> None:
        nonlocal asked
        if not asked:
            asked = True
            alarm(GRACE)
            # A preset's server stops its own children. A script may not.
            os.kill(server if package else -server, int(stop))

    signal(SIGTERM, on_term)
    signal(SIGALRM, lambda *_: os.kill(server, SIGKILL))
    # With no init above it, this process also inherits the server's orphans.
    while (ended := os.wait())[0] != server:
        pass
    code = os.waitstatus_to_exitcode(ended[1])
    if asked and code == -int(stop):
        code = 0
    elif code == 0 and not asked:
        sys.exit("boxbuild: the command has ended; a service must stay in the foreground")
    sys.exit(code if code >= 0 else 128 - code)


def guests() -> list[int]:
    """Lists the processes that the engine has started beside this container's init."""
    found = []
    for name in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError), open(f"/proc/{name}/status", "rb") as status:
            if name != "1" and b"\nPPid:\t0\n" in status.read():
                found.append(int(name))
    return found


def keep(stop: str) -> None:
    """Ends, with the box, the processes of another image that share this PID namespace."""
    signal(SIGTERM, lambda *_: sys.exit())
    try:
        await_end_of_box(connect_to_box())
    finally:
        signal(SIGTERM, SIG_IGN)
        for pid in guests():
            with contextlib.suppress(OSError):
                os.kill(pid, int(stop))
        # The end of this process kills whatever is left.
        deadline = time.monotonic() + GRACE
        while guests() and time.monotonic() < deadline:
            time.sleep(0.02)
