"""Starts the program that a launcher stands for. pytest's is one, so this imports little."""

import os
import signal
from collections.abc import Mapping
from typing import NoReturn


def become(argv: list[str], env: Mapping[str, str]) -> NoReturn:
    # Python ignores this signal, and a program would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.execve(argv[0], argv, env)


def run(argv: list[str], env: Mapping[str, str]) -> int:
    """Outlives the program, whatever signal ends that, and returns its code as a shell would."""
    import subprocess

    with subprocess.Popen(argv, env=env, close_fds=False) as child:
        # The keyboard signals the program too, and a second SIGINT would cut its cleanup short.
        for number in (signal.SIGINT, signal.SIGQUIT):
            signal.signal(number, signal.SIG_IGN)
        for number in (signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, lambda caught, _: child.send_signal(caught))
        code = child.wait()
    return 128 - code if code < 0 else code
