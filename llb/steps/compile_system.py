"""Compiles the system's Python modules on all cores, as their packages would on one."""

import functools
import os
import py_compile
import sys
import sysconfig

from workers import run_apart

FOLDERS = [sysconfig.get_path("stdlib"), "/usr/lib/python3/dist-packages", "/usr/share/python3"]
JOBS = 16


def compile_each(paths: list[str]) -> None:
    for path in paths:
        # py3compile takes only this kind of bytecode to be up to date.
        mode = py_compile.PycInvalidationMode.TIMESTAMP
        py_compile.compile(path, invalidation_mode=mode, quiet=2)


def main() -> int:
    paths = sorted(
        os.path.join(folder, name)
        for top in FOLDERS
        for folder, _, names in os.walk(top)
        for name in names
        if name.endswith(".py") and os.path.exists(os.path.join(folder, name))
    )
    return run_apart(functools.partial(compile_each, paths[i::JOBS]) for i in range(JOBS))


if __name__ == "__main__":
    sys.exit(main())
