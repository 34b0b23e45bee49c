"""The box's side of a copy.

    send SOURCE FOLLOW       prints a reply, and then a tar stream
    receive DEST NAME KIND   reads a tar stream, and then prints a reply

A reply is one line of JSON. NAME is empty if only a folder's contents are copied.
"""

import errno
import json
import os
import re
import shutil
import signal
import stat
import subprocess
import sys
import tempfile

TAR = ["/usr/bin/tar", "--blocking-factor=128", "--numeric-owner"]
TAR_ENV = {"LC_ALL": "C.UTF-8"}
TEMPORARY = ".boxbuild-incoming-"


class Refusal(Exception):
    """Its arguments are a kind and a message."""


def reply(**fields: object) -> None:
    print(json.dumps(fields), flush=True)


def is_folder(path: str) -> bool:
    return os.path.isdir(path) and not os.path.islink(path)


def is_read_only(path: str) -> bool:
    return not os.path.islink(path) and bool(os.statvfs(path).f_flag & os.ST_RDONLY)


def within(folder: str, path: str) -> bool:
    return os.path.commonpath([folder, path]) == folder


def is_cover(mount: str) -> bool:
    """A hidden file is covered by an empty one, and a hidden folder by one with empty files."""
    try:
        if not is_read_only(mount):
            return False
        if not os.path.isdir(mount):
            return os.path.isfile(mount) and os.path.getsize(mount) == 0
        paths = (os.path.join(top, name) for top, _, names in os.walk(mount) for name in names)
        return not any(os.lstat(path).st_size for path in paths)
    except OSError:
        return False


def covers_near(path: str) -> list[str]:
    with open("/proc/self/mountinfo", "rb") as table:
        escaped = [line.split(b" ")[4] for line in table]
    mounts = {
        os.fsdecode(re.sub(rb"\\([0-7]{3})", lambda m: bytes([int(m[1], 8)]), mount))
        for mount in escaped
    }
    near = (m for m in mounts - {"/"} if within(path, m) or within(m, path))
    return sorted(m for m in near if is_cover(m))


def send(source: str, follow: str) -> int:
    if not (os.path.exists if follow else os.path.lexists)(source):
        os.stat(source)  # This raises the reason.
    folder, name = os.path.split(source)
    if follow or not os.path.islink(source):
        folder, name = os.path.split(os.path.realpath(source))
    path = os.path.join(os.path.realpath(folder), name)

    # An empty cover must not pass for the file, or replace it on the host.
    covers = covers_near(path)
    if any(within(cover, path) for cover in covers):
        raise Refusal("invalid", f"{source} is hidden from the sandbox; copy it on the host")
    hidden = [os.path.relpath(cover, path) for cover in covers]

    folder, member = (path, ".") if is_folder(path) else (folder, "./" + name)
    os.chdir(folder)
    reply(hidden=hidden)
    options = ["--format=posix", "--pax-option=delete=atime,delete=ctime", "--hard-dereference"]
    # The host unpacks into such a folder, which may lie in the very one that is sent.
    options += ["--exclude=.boxbuild-cp-*"]
    options += ["--anchored", "--no-wildcards", "--no-unquote"]
    options += ["--exclude=./" + cover for cover in hidden]
    code = subprocess.call([*TAR, "--create", "--file=-", *options, member], env=TAR_ENV)
    # 1 is for a file that changed while it was read, of which tar has warned.
    return 0 if code == 1 else code


def choose_target(dest: str, name: str, kind: str) -> str:
    if os.path.isdir(dest):
        return os.path.join(os.path.realpath(dest), name).rstrip("/") or "/"
    target = os.path.realpath(dest)
    missing = os.path.dirname(target)
    if kind == "archive" or (kind == "file" and dest.endswith(("/", "/."))):
        missing = target
    if not os.path.isdir(missing):
        raise Refusal("not_found", f"the sandbox has no folder {missing}; make it first")
    return target


def plan(staged: str, target: str) -> list[tuple[str, str]]:
    """Lists the renames that merge staged into target, and refuses before any is made."""
    if is_folder(staged) and os.path.isdir(target):
        os.chmod(staged, 0o700)
        pairs = ((os.path.join(staged, n), os.path.join(target, n)) for n in os.listdir(staged))
        return [move for pair in pairs for move in plan(*pair)]
    exists = os.path.lexists(target)
    if exists and is_folder(staged) != is_folder(target):
        raise Refusal(
            "conflict",
            f"{target} in the sandbox cannot be replaced, since only one of the two is a folder; "
            "remove it, or copy to another path",
        )
    if (exists and is_read_only(target)) or not os.access(os.path.dirname(target), os.W_OK):
        raise OSError(errno.EROFS, "", target)
    return [(staged, target)]


def move(staged: str, target: str) -> None:
    # A folder is renamed only if it can be written to.
    mode = stat.S_IMODE(os.lstat(staged).st_mode)
    locked = is_folder(staged) and not mode & stat.S_IWUSR
    if locked:
        os.chmod(staged, mode | stat.S_IWUSR)
    try:
        os.rename(staged, target)
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
        with tempfile.TemporaryDirectory(prefix=TEMPORARY, dir=os.path.dirname(target)) as near:
            os.rename(shutil.move(staged, near), target)
    if locked:
        os.chmod(target, mode)


def receive(dest: str, name: str, kind: str) -> int:
    target = choose_target(dest, name, kind)
    folder = target if os.path.isdir(target) else os.path.dirname(target)
    if not os.access(folder, os.W_OK):
        raise OSError(errno.EROFS, "", folder)
    with tempfile.TemporaryDirectory(prefix=TEMPORARY, dir=folder) as stage:
        options = ["--no-same-owner", "--same-permissions", "--warning=no-timestamp"]
        extract = [*TAR, "--extract", "--file=-", "--read-full-records", *options]
        if code := subprocess.call(extract, cwd=stage, env=TAR_ENV):
            return code
        # tar accepts a stream that ends between two files.
        if not os.path.exists(os.path.join(stage, "complete")):
            raise Refusal("", "the files did not all arrive, so none was kept")
        for pair in plan(os.path.join(stage, "files"), target):
            move(*pair)
    reply(path=target)
    return 0


def explain(error: OSError) -> Refusal:
    path = error.filename2 or error.filename
    if error.errno in (errno.ENOENT, errno.ENOTDIR):
        return Refusal("not_found", f"the sandbox has no {path}")
    if error.errno == errno.EROFS:
        return Refusal("invalid", f"the sandbox cannot write to {path}; copy to another path")
    return Refusal("", f"{path} in the sandbox: {error.strerror}")


def main(action: str, *args: str) -> int:
    # An exception removes the temporary folder.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        return send(*args) if action == "send" else receive(*args)
    except (Refusal, OSError) as error:
        kind, message = (explain(error) if isinstance(error, OSError) else error).args
        reply(kind=kind, error=message)
        return 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
