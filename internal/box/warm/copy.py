"""Copies folders between the volumes of a task, each of them whole or not at all.

The arguments are the JSON of warm.settings, that of each warm.item, and after "--" the command
that fills a new clone, which runs meanwhile and has the input. Each line of the output is
"waiting", "ready" if the box can start before the end, or "left", a folder's name and the reason,
with tabs between. After "ready" it pauses until SIGUSR1 says that the box runs.
"""

import contextlib
import fcntl
import fnmatch
import glob
import json
import os
import shutil
import signal
import stat
import subprocess
import sys
import time
from collections.abc import Iterator
from typing import Any

from trees import (
    USUAL_MODE,
    Attempt,
    Copier,
    Item,
    Reserve,
    copy_file,
    empty,
    is_skipped,
    opened,
    relocated,
)

MAX_WAIT = 300
# For a host that was killed before it could send its signal.
MAX_PAUSE = 10
# A setup under another kernel has no lock that this one sees, but touches a file more often.
BUSY_SECONDS = 5
# Larger files in a venv's bin are programs, and no scripts.
MAX_SCRIPT = 1 << 20
UV_CACHE = "~/.cache/uv"
# The files in which installers write where the project is.
NAME_THE_PROJECT = (
    "bin/*",
    ".bin/*",
    ".pnpm/node_modules/.bin/*",
    ".pnpm/*/node_modules/*/node_modules/.bin/*",
    ".pnpm/*/node_modules/@*/*/node_modules/.bin/*",
    "pyvenv.cfg",
    "lib/*/site-packages/*.pth",
    "lib/*/site-packages/*.egg-link",
    "lib/*/site-packages/_*editable*.py",
    "lib/*/site-packages/*.dist-info/direct_url.json",
)


def relocate_files(item: Item, into: str) -> None:
    for pattern in NAME_THE_PROJECT if item.old_root != item.new_root else ():
        for name in glob.glob(pattern, root_dir=into, include_hidden=True):
            path = f"{into}/{name}"
            info = os.lstat(path)
            linked = os.path.realpath(path) != path
            if linked or not stat.S_ISREG(info.st_mode) or info.st_size > MAX_SCRIPT:
                continue
            with open(path, "rb") as file:
                text = os.fsdecode(file.read())
            if "\0" not in text and (new := relocated(item, text)) != text:
                os.unlink(path)
                with open(path, "wb") as file:
                    file.write(os.fsencode(new))
                os.chmod(path, info.st_mode & 0o777)


def pieces(item: Item) -> Iterator[Item]:
    """Yields nothing for a missing or empty folder, and each tool's part of a shared one."""
    try:
        with opened(item.source, item.path) as folder, os.scandir(folder) as listed:
            entries = [(entry.name, entry.is_dir(follow_symlinks=False)) for entry in listed]
    except (FileNotFoundError, NotADirectoryError):
        return
    except OSError:
        entries = [("", False)]  # The copy reports why.
    tools = [name for name, is_folder in entries if is_folder] if item.mixed > 1 else []
    for name in tools:
        if not is_skipped(item, name, True):
            below = [pattern.partition("/") for pattern in item.skip]
            yield item._replace(
                name=f"{item.name}/{name}",
                path=f"{item.path}/{name}",
                at=f"{item.at}/{name}",
                skip=[rest for top, _, rest in below if rest and fnmatch.fnmatchcase(name, top)],
                mixed=item.mixed - 1,
            )
    # A file that lies between the tools' folders is no download, and may be anything.
    if entries and item.mixed <= 1:
        yield item


def await_setup(folder: str, locks: contextlib.ExitStack) -> bool:
    """Keeps any setup from starting, until locks is closed. Returns false if one never ended."""
    try:
        lock = os.open(folder + "/lock", os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    except OSError:
        return False  # No setup has begun, and so none has left a record.
    # The workers have the descriptor too, so closing it would not be enough.
    locks.callback(fcntl.flock, lock, fcntl.LOCK_UN)
    for waited in range(MAX_WAIT * 10):
        with contextlib.suppress(BlockingIOError):
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
            try:
                if abs(time.time() - os.lstat(folder + "/busy").st_mtime) > BUSY_SECONDS:
                    return True
            except FileNotFoundError:
                return True
        if not waited:
            print("waiting", flush=True)
        time.sleep(0.1)
    return False


def last_change(item: Item) -> int:
    try:
        with opened(item.source, item.path) as folder:
            return os.fstat(folder).st_ctime_ns
    except OSError:
        return 0


def make_place(item: Item, staging: str) -> str:
    """Returns the new folder that an item is copied to."""
    if item.in_clone:
        os.mkdir(staging)
        return staging
    with opened(item.target, item.at, make=True):
        return os.path.normpath(f"{item.target}/{item.at}")


def finish(attempt: Attempt) -> None:
    item = attempt.item
    relocate_files(item, attempt.into)
    for path, mode in sorted(attempt.closed, reverse=True):
        os.chmod(f"{attempt.into}/{path}", mode)
    if item.in_clone:
        above, name = os.path.split(item.at)
        with opened(item.target, above, make=True) as folder:
            os.rename(attempt.into, name, dst_dir_fd=folder)


def copy_if_file(item: Item) -> None:
    above, name = os.path.split(item.path)
    with (
        contextlib.suppress(FileNotFoundError, NotADirectoryError, PermissionError),
        opened(item.source, above) as source,
    ):
        if not item.in_clone and stat.S_ISREG(os.lstat(name, dir_fd=source).st_mode):
            with opened(item.target, os.path.dirname(item.at), make=True) as target:
                copy_file(name, source, target, sys.maxsize, Reserve())


def report(attempts: list[Attempt]) -> None:
    for attempt in attempts:
        if attempt.problem:
            print("left", ascii(attempt.item.name)[1:-1], attempt.problem, sep="\t", flush=True)


def copy_records(copier: Copier, records: Item, recorded: int) -> None:
    for piece in pieces(records):
        into = make_place(piece, "")
        copier.copy([(piece, into)])
        if last_change(records) != recorded:
            empty(into)


def merge(source: str, target: str) -> None:
    """Moves what target lacks. uv makes a few files before it asks for the lock."""
    # Its archives come before the entries that lead to them.
    for name in sorted(os.listdir(source)):
        old, new = f"{source}/{name}", f"{target}/{name}"
        if not os.path.lexists(new):
            # It may appear this moment.
            with contextlib.suppress(OSError):
                os.rename(old, new)
        if os.path.isdir(old) and not os.path.islink(old):
            merge(old, new)


def copy_behind_uv(copier: Copier, item: Item) -> None:
    """Lets the box start. Its uv waits for this lock, as it does for 'uv cache clean'."""
    cache = make_place(item, "")
    with open(cache + "/.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        os.mkdir(staging := cache + "/.tmp-boxbuild")
        print("ready", flush=True)
        # Each container that the engine makes meanwhile would wait for this data to reach the disk.
        signal.sigtimedwait({signal.SIGUSR1}, MAX_PAUSE)
        attempts = copier.copy([(item, staging)])
        report(attempts)
        merge(staging, cache)
        shutil.rmtree(staging)


def read_item(fields: dict[str, Any]) -> Item:
    return Item(**{**fields, "skip": fields["skip"] or []})


def main(settings: dict[str, Any], items: list[Item], command: list[str]) -> int:
    # The workers get the signal too, and inherit this.
    signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGUSR1})
    # Git makes folders at the same time, and fails if one appears under its hands.
    staging = os.path.abspath(".git/boxbuild-incoming")
    os.umask(0o777 - USUAL_MODE)
    if command:
        os.makedirs(staging)
    seed = subprocess.Popen(command, stdout=sys.stderr) if command else None
    locks = contextlib.ExitStack()
    records = read_item(settings["records"]) if settings["records"] else None
    settled = bool(settings["setup"]) and await_setup(settings["setup"], locks)
    recorded = last_change(records) if records else 0

    disk = os.statvfs(items[0].target)
    reserve = Reserve(disk.f_bavail * disk.f_frsize // 2, disk.f_favail // 2)
    copier = Copier((settings["disk"] or sys.maxsize) // 2, reserve)
    wanted = [piece for item in items for piece in pieces(item)]
    # It is as large as the venvs that it has filled, and they work without it.
    late = [piece for piece in wanted if settings["early"] and piece.name == UV_CACHE]
    now = [piece for piece in wanted if piece not in late]
    attempts = copier.copy([(p, make_place(p, f"{staging}/{n}")) for n, p in enumerate(now)])
    if any(attempt.links_to_uv for attempt in attempts):
        attempts += copier.copy([(piece, make_place(piece, "")) for piece in late])
        late = []
    if seed and seed.wait():
        return 1

    report(attempts)
    whole = [attempt for attempt in attempts if not attempt.problem]
    for attempt in whole:
        finish(attempt)
    for item in items:
        if item.path == item.at:
            copy_if_file(item)
    if command:
        shutil.rmtree(staging)
        with open(".git/info/boxbuild-copied-v1", "wb") as file:
            file.write(os.fsencode("".join(a.item.at + "\0" for a in whole if a.item.in_clone)))
    # A record says that its step need not run, which is true only of a whole copy.
    if records and settled and whole == attempts:
        copy_records(copier, records, recorded)
    locks.close()
    for piece in late:
        copy_behind_uv(copier, piece)
    if settings["early"] and not late:
        print("ready", flush=True)  # The box need not wait for this container to be removed.
    copier.pool.shutdown()
    return 0


end = sys.argv.index("--")
given = [read_item(json.loads(text)) for text in sys.argv[2:end]]
sys.exit(main(json.loads(sys.argv[1]), given, sys.argv[end + 1 :]))
