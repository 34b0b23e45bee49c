"""Makes mounts in a paused box, from a container that shares its process namespace.

The argument is JSON: "mounts", each with a "source" here or none for the target
itself, and "guarded", targets that the box must not have open for writing. It prints
JSON too: "open", the first such target, and "unseen", the targets that do not exist.
"""

import contextlib
import ctypes
import json
import os
import stat
import sys
from collections.abc import Iterator

# These are the same on every architecture.
SYS_OPEN_TREE, SYS_MOVE_MOUNT = 428, 429
AT_FDCWD, AT_RECURSIVE, OPEN_TREE_CLONE, MOVE_MOUNT_F_EMPTY_PATH = -100, 0x8000, 1, 4
CLONE_NEWNS = 0x20000
MS_RDONLY, MS_REMOUNT, MS_BIND = 1, 32, 4096

libc = ctypes.CDLL(None, use_errno=True)


def checked(result: int, doing: str) -> int:
    if result < 0:
        sys.exit(f"{doing}: {os.strerror(ctypes.get_errno())}")
    return result


def copy_mount(path: str) -> int:
    flags = OPEN_TREE_CLONE | AT_RECURSIVE
    return checked(libc.syscall(SYS_OPEN_TREE, AT_FDCWD, os.fsencode(path), flags), "open_tree")


def attach(tree: int, target: str, read_only: bool) -> None:
    path = os.fsencode(target)
    result = libc.syscall(SYS_MOVE_MOUNT, tree, b"", AT_FDCWD, path, MOVE_MOUNT_F_EMPTY_PATH)
    checked(result, "move_mount")
    if read_only:
        # A rootless engine may not drop these.
        kept = os.statvfs(path).f_flag & (os.ST_NOSUID | os.ST_NODEV | os.ST_NOEXEC)
        flags = ctypes.c_ulong(MS_REMOUNT | MS_BIND | MS_RDONLY | kept)
        checked(libc.mount(None, path, None, flags, None), "mount")


def written_files() -> Iterator[tuple[int, int]]:
    """Yields the device and inode of each file that the box can write with no path."""
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            for task in os.listdir(f"/proc/{pid}/task"):
                for entry in os.scandir(f"/proc/{pid}/task/{task}/fd"):
                    with contextlib.suppress(OSError):
                        if entry.stat(follow_symlinks=False).st_mode & stat.S_IWUSR:
                            yield entry.stat().st_dev, entry.stat().st_ino
            with open(f"/proc/{pid}/maps", "rb") as maps:
                for _, access, _, device, inode, *_ in map(bytes.split, maps):
                    if access.endswith(b"s"):
                        major, minor = (int(part, 16) for part in device.split(b":"))
                        yield os.makedev(major, minor), int(inode)


def main() -> None:
    request = json.loads(sys.argv[1])
    trees = [copy_mount(m["source"]) if m["source"] else None for m in request["mounts"]]
    written = set(written_files()) if request["guarded"] else set()
    # From here on every path is the box's, so nothing more is imported.
    checked(libc.setns(os.open("/proc/1/ns/mnt", os.O_RDONLY), CLONE_NEWNS), "setns")
    opened, unseen = "", []
    for tree, mount in zip(trees, request["mounts"], strict=True):
        target = mount["target"]
        if not os.path.exists(target) or os.path.realpath(target) != target:
            unseen.append(target)
            continue
        found = os.stat(target)
        if target in (request["guarded"] or []) and (found.st_dev, found.st_ino) in written:
            opened = target
        attach(copy_mount(target) if tree is None else tree, target, mount.get("readOnly", False))
    print(json.dumps({"open": opened, "unseen": unseen}))


main()
