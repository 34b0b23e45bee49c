"""Writes the script by which ../../helper sees that no step is due.

It needs no interpreter, and one call of stat. When it fails, the steps' records decide.
"""

import contextlib
import os
import shlex

from .. import atomic
from . import outputs, watched

NAME = "unchanged-v1.sh"
# With the helper's own $1, which has the steps.
VARIABLES = ("BOXBUILD_PRIVATE", "BOXBUILD_ADDED")


def remove(folder: str) -> None:
    with contextlib.suppress(FileNotFoundError):
        os.unlink(f"{folder}/{NAME}")


def write(folder: str, steps: str, checks: list[tuple[watched.Inputs, list[str]]]) -> None:
    tests = [f'[ "$1" = {shlex.quote(steps)} ]']
    tests += [f'[ "${{{name}-}}" = {shlex.quote(os.environ.get(name, ""))} ]' for name in VARIABLES]
    for inputs, filled in checks:
        tests += [f"[ ! -e {shlex.quote(path)} ]" for path in inputs.missing]
        for path in filled:
            entry = outputs.first_entry(path)
            if not entry:
                return  # A later step has emptied it.
            tests.append(
                f"{{ [ -e {(quoted := shlex.quote(f'{path}/{entry}'))} ] || [ -L {quoted} ]; }}"
            )
    if paths := [path for inputs, _ in checks for path in inputs.paths]:
        expected = "".join(inputs.stat for inputs, _ in checks).rstrip("\n")
        tests.append(f'[ "$({shlex.join(watched.STAT + paths)} 2>&1)" = {shlex.quote(expected)} ]')
    atomic.replace(f"{folder}/{NAME}", os.fsencode(" &&\n".join(tests) + "\n"), 0o666)
