"""Finds out whether an index can stand in for PyPI without being named in a lock.

uv turns a proxy index's addresses into PyPI's and back by their prefix. That
works for a mirror that keeps each file at the path that PyPI has for it.
"""

import hashlib
import json
import re
import subprocess
import time
from pathlib import Path
from typing import NamedTuple

from projectenv import indexes
from projectenv.uv import PROGRAM
from projectenv.venvs import PYTHON

# PyPI's path is the file's BLAKE2b-256, cut in three.
_FILE = re.compile(r'url = "([^"]+)/[0-9a-f]{2}/[0-9a-f]{2}/[0-9a-f]{60}/[^/"]+"')
_FRESH_SECONDS = 24 * 60 * 60


class Route(NamedTuple):
    pypi: str
    """The address of PyPI's simple index."""
    files: str
    """The mirror's prefix for files, or "" if their paths are not PyPI's."""


def _ask(index: str, env: dict[str, str]) -> Route | None:
    """Has uv lock pip, which every mirror has, and sees where its files are."""
    options = ["--quiet", "--no-config", "--no-cache", "--no-deps", "--format=pylock.toml"]
    done = subprocess.run(
        [PROGRAM, "pip", "compile", *options, f"--python={PYTHON}", "-"],
        env=env | {"UV_DEFAULT_INDEX": index, "UV_HTTP_RETRIES": "0"},
        input="pip",
        capture_output=True,
        text=True,
        check=False,
    )
    if done.returncode:
        return None
    from pip._internal.models.index import PyPI

    found = _FILE.search(done.stdout)
    return Route(PyPI.simple_url, found[1] if found else "")


def route(index: str, env: dict[str, str], *, offline: bool) -> Route | None:
    """Returns None if the index cannot be asked. The answer is kept, for a box with no network."""
    name = hashlib.sha256(index.encode()).hexdigest()
    file = Path.home() / ".cache/boxbuild/mirrors-v1" / name
    try:
        kept = Route(**json.loads(file.read_bytes()))
        if offline or time.time() - file.stat().st_mtime < _FRESH_SECONDS:
            return kept
    except (OSError, ValueError, TypeError):
        kept = None
    if offline or (asked := _ask(index, env)) is None:
        return kept
    indexes.write(file, json.dumps(asked._asdict()))
    return asked
