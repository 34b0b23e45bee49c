"""Copies trees of files with several workers, each tree whole or not at all.

Boxes may be changing the sources. So no link is followed there, and a copy counts only if nothing
in it has changed since it began: it is then the folder as it was at that moment.
"""

import contextlib
import errno
import fnmatch
import heapq
import os
import re
import shutil
import time
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from multiprocessing import get_context
from typing import NamedTuple

TRIES = 3
# The clock that stamps files. On a busy machine it can lag by many ticks.
CLOCK_REALTIME_COARSE = 5
# Longer than a tick, for files that another kernel stamps, as under gVisor.
TICK_NS = 20_000_000
# A worker hands back the rest of a folder after so many entries, for the others to share.
BATCH = 600
# Or at this depth, since each level holds two descriptors.
MAX_DEPTH = 50
MAX_WORKERS = 8
# Smaller files are not worth a look at the disk each.
LARGE_FILE = 1 << 16
TOO_LARGE = "it would take over half of the disk space that there is for the box"
USUAL_MODE = 0o755
FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW

LOGIN_WORDS = r"(auth|cookies?|credentials?|history|logs?|secrets?|sessions?|tokens?)"
LOGIN_FOLDER = re.compile(r"[._]?" + LOGIN_WORDS, re.IGNORECASE)
LOGIN_FILE = re.compile(
    rf"(.*[._-])?{LOGIN_WORDS}([._-].*)?(?<!\.whl)(?<!\.tgz)(?<!\.zip)", re.IGNORECASE
)


class Item(NamedTuple):
    """Has the fields of warm.item, which explains them."""

    name: str
    source: str
    path: str
    target: str
    at: str
    skip: list[str]
    mixed: int
    in_clone: bool
    old_root: str
    new_root: str


class Changed(Exception):
    pass


class Reserve(NamedTuple):
    """What must stay free on the disk. Git and boxes write there too, so it may never fill up."""

    size: int = 0
    files: int = 0

    def check(self, folder: int, *, size: int = 0, files: int = 0) -> None:
        disk = os.fstatvfs(folder)
        # Some file systems have no limit on files, and report none free.
        if disk.f_bavail * disk.f_frsize - size < self.size or (
            self.files and disk.f_favail - files < self.files
        ):
            raise OSError(errno.ENOSPC, TOO_LARGE)


@contextlib.contextmanager
def opened(root: str, path: str, *, make: bool = False) -> Iterator[int]:
    """Opens a folder below root through no link."""
    folder = os.open(root, FOLDER)
    try:
        for name in filter(None, path.split("/")):
            if make:
                with contextlib.suppress(FileExistsError):
                    os.mkdir(name, dir_fd=folder)
            above, folder = folder, os.open(name, FOLDER, dir_fd=folder)
            os.close(above)
        yield folder
    finally:
        os.close(folder)


def is_skipped(item: Item, path: str, is_folder: bool) -> bool:
    login = LOGIN_FOLDER if is_folder else LOGIN_FILE
    if path.count("/") < item.mixed and login.fullmatch(os.path.basename(path)):
        return True
    return any(
        path.count("/") == pattern.count("/") and fnmatch.fnmatchcase(path, pattern)
        for pattern in item.skip
    )


def check_unchanged(info: os.stat_result, since: int) -> None:
    # A time in the future is from another clock.
    if since <= info.st_ctime_ns <= time.time_ns() + 1_000_000_000:
        raise Changed


def copy_file(name: str, source: int, target: int, since: int, reserve: Reserve) -> int:
    reading = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=source)
    try:
        info = os.fstat(reading)
        if info.st_size >= LARGE_FILE:
            reserve.check(target, size=info.st_size)
        writing = os.open(
            name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, info.st_mode & 0o777, dir_fd=target
        )
        try:
            left = info.st_size
            while left > 0 and (done := copy_range(reading, writing, left)):
                left -= done
            # Compiled files are checked against the times of their sources.
            os.utime(writing, ns=(info.st_atime_ns, info.st_mtime_ns))
        finally:
            os.close(writing)
        check_unchanged(os.fstat(reading), since)
        return max(info.st_size, info.st_blocks * 512)
    finally:
        os.close(reading)


def copy_range(reading: int, writing: int, size: int) -> int:
    try:
        # Where the file system can, this shares the blocks until either side writes.
        return os.copy_file_range(reading, writing, size)
    except OSError as error:
        if error.errno not in (errno.EXDEV, errno.EINVAL, errno.ENOSYS, errno.EOPNOTSUPP):
            raise
        return os.sendfile(writing, reading, None, size)


class Batch:
    """One worker's share of an item."""

    def __init__(self, item: Item, since: int, reserve: Reserve) -> None:
        self.item, self.since, self.reserve = item, since, reserve
        self.entries = self.size = 0
        # These folders are made, and still to be filled.
        self.rest: list[str] = []
        # These get their modes at the end, since those may forbid writing.
        self.closed: list[tuple[str, int]] = []
        self.links_to_uv = False

    def fill(self, folder: str, source: int, target: int, depth: int = 0) -> None:
        item, filtered = self.item, self.item.skip or self.item.mixed
        with os.scandir(source) as listed:
            entries = list(listed)
        self.reserve.check(target, files=len(entries))
        self.entries += len(entries)
        for entry in entries:
            name, is_folder = entry.name, entry.is_dir(follow_symlinks=False)
            if filtered and is_skipped(item, folder + name, is_folder):
                continue
            if is_folder:
                os.mkdir(name, dir_fd=target)
                self.descend(folder, name, source, target, depth)
            elif entry.is_file(follow_symlinks=False):
                self.size += copy_file(name, source, target, self.since, self.reserve)
            elif entry.is_symlink():
                link = os.readlink(name, dir_fd=source)
                self.links_to_uv |= "cache/uv/" in link
                os.symlink(relocated(item, link), name, dir_fd=target)
        info = os.fstat(source)
        check_unchanged(info, self.since)
        if folder and info.st_mode & 0o777 != USUAL_MODE:
            self.closed.append((folder, info.st_mode & 0o777))

    def descend(self, folder: str, name: str, source: int, target: int, depth: int) -> None:
        if self.entries >= BATCH or depth >= MAX_DEPTH:
            self.rest.append(f"{folder}{name}/")
            return
        reading = os.open(name, FOLDER, dir_fd=source)
        try:
            writing = os.open(name, FOLDER, dir_fd=target)
            try:
                self.fill(f"{folder}{name}/", reading, writing, depth + 1)
            finally:
                os.close(writing)
        finally:
            os.close(reading)


def copy_some(item: Item, into: str, folders: list[str], since: int, reserve: Reserve) -> Batch:
    """Fills as many of an item's folders, and of those below them, as make a batch."""
    batch = Batch(item, since, reserve)
    for folder in folders:
        if batch.entries >= BATCH:
            batch.rest.append(folder)
            continue
        with opened(item.source, f"{item.path}/{folder}") as source, opened(into, folder) as target:
            batch.fill(folder, source, target)
            check_not_moved(folder, source, since)
    return batch


def check_not_moved(folder: str, source: int, since: int) -> None:
    """The folders above were checked before this one was opened, and may have been replaced."""
    for depth in range(1, folder.count("/") + 1):
        check_unchanged(os.stat("../" * depth, dir_fd=source), since)


def relocated(item: Item, text: str) -> str:
    if item.old_root == item.new_root:
        return text
    whole_path = rf"(?:(?<=file://)|(?<![\w./-])){re.escape(item.old_root)}(?![\w.-])"
    return re.sub(whole_path, lambda _: item.new_root, text)


def empty(folder: str) -> None:
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.is_dir(follow_symlinks=False):
                shutil.rmtree(entry.path)
            else:
                os.unlink(entry.path)


class Attempt:
    """One try at copying an item."""

    def __init__(self, item: Item, into: str) -> None:
        self.item, self.into = item, into
        self.size = 0
        self.closed: list[tuple[str, int]] = []
        self.problem = ""
        self.changed = self.links_to_uv = False


class Copier:
    def __init__(self, budget: int, reserve: Reserve) -> None:
        self.budget, self.reserve = budget, reserve
        self.workers = min(len(os.sched_getaffinity(0)), MAX_WORKERS)
        self.pool = ProcessPoolExecutor(self.workers, mp_context=get_context("fork"))

    def copy(self, places: list[tuple[Item, str]]) -> list[Attempt]:
        """Returns the last attempt at each item. One that has a problem has left nothing."""
        done: list[Attempt] = []
        for tries_left in reversed(range(TRIES)):
            attempts = [Attempt(item, into) for item, into in places]
            self.run(attempts)
            places = [(a.item, a.into) for a in attempts if a.changed and tries_left]
            done += [a for a in attempts if not (a.changed and tries_left)]
            if not places:
                break
            time.sleep(0.1)
        return done

    def run(self, attempts: list[Attempt]) -> None:
        since = time.clock_gettime_ns(CLOCK_REALTIME_COARSE) - TICK_NS
        # The first items come first, so that they are the ones that fit.
        queue = [(index, [""]) for index in range(len(attempts))]
        running: dict[Future[Batch], int] = {}
        while queue or running:
            while queue and len(running) < 2 * self.workers:
                index, folders = heapq.heappop(queue)
                if not (a := attempts[index]).problem:
                    work = self.pool.submit(copy_some, a.item, a.into, folders, since, self.reserve)
                    running[work] = index
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                index = running.pop(future)
                rest = self.account(attempts[index], future)
                for share in filter(None, (rest[::2], rest[1::2])):
                    heapq.heappush(queue, (index, share))
                if attempts[index].problem and index not in running.values():
                    empty(attempts[index].into)
                    self.budget += attempts[index].size

    def account(self, attempt: Attempt, future: Future[Batch]) -> list[str]:
        """Returns the folders that are still to be filled."""
        try:
            batch = future.result()
        except (Changed, FileNotFoundError, NotADirectoryError):
            attempt.problem, attempt.changed = "a running box keeps changing it", True
            return []
        except OSError as error:
            attempt.problem = error.strerror or str(error)
            return []
        attempt.size += batch.size
        attempt.closed += batch.closed
        attempt.links_to_uv |= batch.links_to_uv
        self.budget -= batch.size
        if self.budget < 0:
            attempt.problem = TOO_LARGE
        return batch.rest
