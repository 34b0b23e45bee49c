"""Prove that a folder is the tree of a git commit, without git.

Usage: check_commit.py FOLDER COMMIT_OBJECT COMMIT_ID
"""

import hashlib
import os
import sys
from pathlib import Path


def object_id(kind: str, body: bytes) -> bytes:
    return hashlib.sha1(f"{kind} {len(body)}\0".encode() + body).digest()


def tree_id(folder: Path) -> bytes:
    entries: dict[bytes, bytes] = {}
    for path in folder.iterdir():
        name = order = os.fsencode(path.name)
        if path.is_symlink():
            mode, child = b"120000", object_id("blob", os.fsencode(os.readlink(path)))
        elif path.is_dir():
            # git sorts a folder as if its name ended in a slash.
            mode, child, order = b"40000", tree_id(path), name + b"/"
        else:
            mode = b"100755" if path.stat().st_mode & 0o100 else b"100644"
            child = object_id("blob", path.read_bytes())
        entries[order] = mode + b" " + name + b"\0" + child
    return object_id("tree", b"".join(entry for _, entry in sorted(entries.items())))


def main(folder: str, commit_object: str, commit_id: str) -> None:
    commit = Path(commit_object).read_bytes()
    if object_id("commit", commit).hex() != commit_id:
        sys.exit(f"the harness's commit object is not {commit_id}")
    if not commit.startswith(f"tree {tree_id(Path(folder)).hex()}\n".encode()):
        sys.exit(f"the harness's files are not those of commit {commit_id}")


if __name__ == "__main__":
    main(*sys.argv[1:])
