#!/usr/bin/python3 -IS
"""Git LFS's clean and smudge filters, for a box without git-lfs.

They use the repository's own store of objects, so the host's git-lfs finds and
uploads what the box commits. They download nothing.
"""

import hashlib
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

VERSION = b"version https://git-lfs.github.com/spec/v1\n"
POINTER = re.compile(re.escape(VERSION) + rb"(ext-.*\n)*oid sha256:([0-9a-f]{64})\nsize \d+\n?")
MAX_POINTER = 1024


def git(*args: str) -> str:
    return os.fsdecode(
        subprocess.run(["git", *args], stdout=subprocess.PIPE, check=False).stdout
    ).removesuffix("\n")


def find_store() -> Path:
    if git("config", "--get-regexp", r"^lfs\.(storage|extension\.)"):
        sys.exit("boxbuild: these Git LFS settings need git-lfs, which the box lacks")
    return Path(git("rev-parse", "--git-common-dir"), "lfs")


def object_path(store: Path, oid: str) -> Path:
    return store / "objects" / oid[:2] / oid[2:4] / oid


def clean(chunk: bytes) -> None:
    if not chunk or POINTER.fullmatch(chunk):
        sys.stdout.buffer.write(chunk)
        return
    store, digest = find_store(), hashlib.sha256()
    (store / "tmp").mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=store / "tmp") as folder:
        draft = Path(folder, "object")
        with draft.open("wb") as file:
            while chunk:
                digest.update(chunk)
                file.write(chunk)
                chunk = sys.stdin.buffer.read(1 << 20)
        size, target = draft.stat().st_size, object_path(store, digest.hexdigest())
        target.parent.mkdir(parents=True, exist_ok=True)
        draft.replace(target)
    sys.stdout.buffer.write(VERSION + f"oid sha256:{digest.hexdigest()}\nsize {size}\n".encode())


def smudge(start: bytes, name: str) -> None:
    if pointer := POINTER.fullmatch(start):
        source = object_path(find_store(), pointer[2].decode())
        if source.is_file():
            with source.open("rb") as file:
                shutil.copyfileobj(file, sys.stdout.buffer)
            return
        print(
            f"boxbuild: {name!r} stays a Git LFS pointer; run 'git lfs pull' on the host",
            file=sys.stderr,
        )
    sys.stdout.buffer.write(start)
    shutil.copyfileobj(sys.stdin.buffer, sys.stdout.buffer)


def main(direction: str, name: str) -> None:
    if (
        direction == "clean"
        and os.path.isfile(name)
        and not (os.path.getsize(name) or os.access(name, os.W_OK))
    ):
        # The repository's attributes have taken a hidden file from its own filter.
        hidden_filter = os.path.dirname(__file__) + "/hidden-filter"
        os.execv(hidden_filter, [hidden_filter, name])
    if shutil.which("git-lfs"):
        os.execvp("git-lfs", ["git-lfs", direction, "--", name])
    start = sys.stdin.buffer.read(MAX_POINTER)
    if direction == "clean":
        clean(start)
    else:
        smudge(start, name)


if __name__ == "__main__":
    main(*sys.argv[1:])
