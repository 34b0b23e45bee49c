"""Runs jobs that compile bytecode on all cores."""

import os
from collections.abc import Callable, Iterable


def run_apart(jobs: Iterable[Callable[[], None]]) -> int:
    """Returns an exit status.

    Bytecode can differ with what its process has seen before. So each job gets a
    new process, whatever the number of cores and the other jobs.
    """
    slots, running, failed = len(os.sched_getaffinity(0)), 0, False
    for job in jobs:
        if running == slots:
            failed |= os.wait()[1] != 0
            running -= 1
        running += 1
        if os.fork() == 0:
            job()
            os._exit(0)
    for _ in range(running):
        failed |= os.wait()[1] != 0
    return int(failed)
