"""install.py CACHE PREFIX SPEC... replaces the folder PREFIX with these packages."""

import asyncio
import os
import shutil
import sys
from pathlib import Path

import rattler
from source import CHANNEL, CLIENT


async def install(cache: Path, prefix: Path, specs: list[str]) -> None:
    records = await rattler.solve(
        [CHANNEL],
        specs,
        gateway=rattler.Gateway(cache_dir=cache / "index", client=CLIENT),
        virtual_packages=rattler.VirtualPackage.detect(),
        channel_relations="disabled",
    )
    new, old = Path(f"{prefix}.new"), Path(f"{prefix}.old")
    for leftover in new, old:
        shutil.rmtree(leftover, ignore_errors=True)
    await rattler.install(
        records,
        new,
        alternative_target_prefix=prefix,
        cache_dir=cache / "packages",
        client=CLIENT,
        show_progress=False,
    )
    (new / "installed.txt").write_text(" ".join(specs) + "\n")
    # Only renames touch PREFIX, so it is whole or absent however this ends.
    if prefix.exists():
        prefix.rename(old)
    new.rename(prefix)
    shutil.rmtree(old, ignore_errors=True)


if __name__ == "__main__":
    status = 0
    try:
        asyncio.run(install(Path(sys.argv[1]), Path(sys.argv[2]).absolute(), sys.argv[3:]))
    except Exception as error:  # rattler's errors have no base class of their own.
        print(error, file=sys.stderr, flush=True)
        status = 1
    # rattler's threads can crash an interpreter that is shutting down.
    os._exit(status)
