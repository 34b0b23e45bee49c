"""Runs the pinned pip, and keeps the wheels that it downloads.

pip's own cache needs the index to answer and to send the right headers. With the
wheels kept here, a second install needs no network at all.
"""

import contextlib
import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Sequence
from pathlib import Path

from projectenv import SetupError, console
from projectenv.stacks import Pin
from projectenv.venvs import DEVTOOLS, VERSION, Venv

ABANDONED_SECONDS = 24 * 3600


def _pip(args: Sequence[str], venv: Venv | None = None) -> bool:
    command = [str(DEVTOOLS.python), "-I", "-m", "pip", "--disable-pip-version-check", "--no-input"]
    env = dict(os.environ)
    # What PYTHONPATH leads to would count as installed.
    env.pop("PYTHONPATH", None)
    if not console.coloured(sys.stdout):
        command.append("--no-color")
        env.pop("FORCE_COLOR", None)
    if venv:
        command += ["--python", str(venv.python)]
        # This step needs no index, and settings such as PIP_TARGET would send it astray.
        env = {key: value for key, value in env.items() if not key.startswith("PIP_")}
        env["PIP_CONFIG_FILE"] = os.devnull
    done = subprocess.run([*command, *args], env=env, stdin=subprocess.DEVNULL, check=False)
    return done.returncode == 0


def _with_pins(args: Sequence[str], pins: Iterable[Pin], venv: Venv | None = None) -> bool:
    with tempfile.NamedTemporaryFile("w", prefix="pins-", suffix=".txt") as file:
        file.write("".join(pin.requirement() + "\n" for pin in pins))
        file.flush()
        checked = ["--require-hashes", "--only-binary=:all:", "--no-deps"]
        return _pip([*args, *checked, "--requirement", file.name], venv)


def _cache() -> Path:
    root = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return root / "boxbuild/wheels" / VERSION


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def fetch(pins: Sequence[Pin], keep: Iterable[Pin]) -> None:
    """Gets the wheels into the cache, and drops those that are damaged or not in keep."""
    cache = _cache()
    cache.mkdir(parents=True, exist_ok=True)
    for leftover in cache.glob("incoming-*"):
        # A killed run leaves its folder. A young one may be a running one's.
        with contextlib.suppress(FileNotFoundError):
            if time.time() - leftover.stat().st_mtime > ABANDONED_SECONDS:
                shutil.rmtree(leftover)
    wanted = {digest for pin in keep for digest in pin.hashes}
    held = set()
    for wheel in cache.glob("*.whl"):
        if (digest := _sha256(wheel)) in wanted:
            held.add(digest)
        else:
            wheel.unlink(missing_ok=True)

    missing = [pin for pin in pins if held.isdisjoint(pin.hashes)]
    console.say(f"{len(pins) - len(missing)} in the cache, {len(missing)} to download.")
    if not missing:
        return
    # A person wants to see progress. A log or an agent has no use for three lines a wheel.
    progress = "--progress-bar=on" if sys.stdout.isatty() else "--quiet"
    with tempfile.TemporaryDirectory(prefix="incoming-", dir=cache) as incoming:
        if not _with_pins(["download", progress, "--dest", incoming], missing):
            raise SetupError(
                "pip could not get the pinned wheels, and no package was changed. Its reason is "
                "above. Check that the box has a network and that PIP_INDEX_URL, if set, serves "
                "these versions; then run the same command again."
            )
        for wheel in Path(incoming).glob("*.whl"):
            wheel.replace(cache / wheel.name)


def install(venv: Venv, pins: Sequence[Pin], *, overwrite: bool = False) -> None:
    """Installs fetched wheels. With overwrite it does not trust what seems installed."""
    # Bytecode is written on first import. Compiling all of it would treble the time.
    args = ["install", "--quiet", "--no-compile", "--no-index", "--find-links", str(_cache())]
    if pins and not _with_pins(args + ["--ignore-installed"] * overwrite, pins, venv):
        raise SetupError("pip failed; fix the cause above, and run the same command again")


def uninstall(venv: Venv, names: Sequence[str]) -> None:
    if names and not _pip(["uninstall", "--quiet", "--yes", *names], venv):
        raise SetupError("pip failed; fix the cause above, and run the same command again")


def consistent(venv: Venv) -> bool:
    """Prints the requirements that the venv does not meet, and says whether there are none."""
    return _pip(["check"], venv)
