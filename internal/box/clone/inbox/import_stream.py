"""Prints input for git fast-import: a commit on no branch, with changed files as they are on disk.

The arguments are its parent or "", a list of the deleted paths, and a list of the changed ones.
"""

import os
import stat
import sys

# Larger files are left to git, which need not hold them in memory.
MAX_SIZE = 1 << 20
REF = b"refs/boxbuild-scratch"


def paths(listing: str) -> list[bytes]:
    with open(listing, "rb") as file:
        return file.read().split(b"\0")[:-1]


def quoted(path: bytes) -> bytes:
    return b'"%s"' % path.replace(b"\\", b"\\\\").replace(b'"', b'\\"').replace(b"\n", b"\\n")


def change(path: bytes) -> bytes:
    """Returns the command that adds a small regular file, or nothing."""
    try:
        file = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    except OSError:
        return b""
    info = os.fstat(file)
    wanted = stat.S_ISREG(info.st_mode) and info.st_size <= MAX_SIZE
    content = os.read(file, info.st_size) if wanted else b""
    os.close(file)
    if not wanted:
        return b""
    mode = 755 if info.st_mode & stat.S_IXUSR else 644
    return b"M %d inline %s\ndata %d\n%s\n" % (mode, quoted(path), len(content), content)


parent, gone, changed = sys.argv[1:]
out = sys.stdout.buffer
out.write(b"commit %s\ncommitter boxbuild <boxbuild@localhost> 0 +0000\ndata 0\n" % REF)
if parent:
    out.write(b"from %s\n" % parent.encode())
out.writelines(b"D %s\n" % quoted(path) for path in paths(gone))
out.writelines(map(change, paths(changed)))
# A ref that is reset at the end is not written.
out.write(b"\nreset %s\n" % REF)
