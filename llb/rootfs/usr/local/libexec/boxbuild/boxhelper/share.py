"""Puts the user's own files in the home folder, and takes out those that are no longer shared.

They are copies, since some agents skip a link. A file of the box's that is in the way is
renamed, and gets its name back when the sharing ends.
"""

import json
import os
import sys
from collections.abc import Callable

from boxhelper import atomic

ARCHIVE = "/mnt/boxbuild/personal/files"
HOME, STATE, FLEETING = "/home/box", "/var/lib/box", "/tmp/.boxbuild-home"
RECORD = STATE + "/shared.json"
ASIDE = ".before-sharing"
# opencode would install packages in a folder that it can write, and wait for them.
SEALED = FLEETING + ".opencode"


class Places:
    """Tells the box's own storage from the image and from the host's folders."""

    def __init__(self) -> None:
        with open("/proc/self/mountinfo", "rb") as table:
            points = [line.split()[4] for line in table]
        self.points = {
            os.fsdecode(point.decode("unicode_escape").encode("latin-1")) for point in points
        }
        private = os.environ.get("BOXBUILD_PRIVATE", "").split(":")
        self.lasting = {STATE, "/home"}
        self.lasting |= {os.path.realpath(path) for path in private if path.startswith(HOME + "/")}
        self.folders: dict[str, str] = {}

    def real(self, path: str) -> str:
        """Follows a link in the last name only if that is the image's."""
        folder, name = os.path.split(path)
        if folder not in self.folders:
            self.folders[folder] = os.path.realpath(folder)
        path = f"{self.folders[folder]}/{name}"
        if os.path.islink(path) and os.readlink(path).startswith((FLEETING, "/mnt/boxbuild/")):
            return os.path.realpath(path)
        return path

    def mount_of(self, path: str) -> str:
        while path not in self.points and path != os.path.dirname(path):
            path = os.path.dirname(path)
        return path

    def lasts(self, path: str) -> bool:
        return self.mount_of(path) in self.lasting

    def is_own(self, path: str) -> bool:
        return self.lasts(path) or self.mount_of(path) == "/tmp"


def read_archive(places: Places, left: dict[str, list[str]]) -> dict[str, tuple[bytes, int]]:
    """Returns the content and the mode for each real path."""
    wanted: dict[str, tuple[bytes, int]] = {}
    if not os.path.isfile(ARCHIVE) or os.path.getsize(ARCHIVE) == 0:
        return wanted
    with open(ARCHIVE, "rb") as archive:
        header = json.loads(archive.readline())
        if header["version"] != 1:
            sys.exit("boxbuild: this image is too old for your shared files; build it again")
        for file in header["files"]:
            content, reason = archive.read(file["size"]), ""
            paths = [places.real(f"{HOME}/{name}") for name in file["to"]]
            own = [path for path in paths if places.is_own(path)]
            if any(map(os.path.lexists, file.get("rivals", []))):
                reason = "the harness has one of that name"
            elif own:
                wanted |= dict.fromkeys(own, (content, 0o755 if file.get("executable") else 0o644))
            elif paths[0].startswith(HOME) and not os.path.lexists(paths[0]):
                reason = (
                    "this box's home is read-only; after 'boxbuild init' it has room for any file"
                )
            else:
                reason = "the image or a mount has that place"
            if reason:
                left.setdefault(reason, []).append("~/" + file["name"])
    return wanted


def read_record() -> list[str] | None:
    """None stands for a record of a later version."""
    try:
        record = json.loads(atomic.read(RECORD, 1 << 24) or b"")
        if record["version"] > 1:
            return None
        return [path for path in record["files"] if isinstance(path, str)]
    except (ValueError, KeyError, TypeError):
        return []


def write_record(paths: list[str]) -> None:
    if paths:
        atomic.replace(RECORD, json.dumps({"version": 1, "files": paths}).encode())
    elif os.path.lexists(RECORD):
        os.unlink(RECORD)


def take_out(path: str) -> None:
    if os.path.islink(path) or os.path.isfile(path):
        os.unlink(path)
    if os.path.lexists(path + ASIDE) and not os.path.lexists(path):
        os.rename(path + ASIDE, path)
    # A skill's empty folder would still be listed. The folders that the home links to stay.
    while (path := os.path.dirname(path)) != HOME and os.path.dirname(path) != STATE:
        try:
            os.rmdir(path)
        except OSError:
            return


def set_aside(path: str) -> None:
    if os.path.lexists(path):
        if os.path.lexists(path + ASIDE):
            os.rename(path + ASIDE, f"{path}{ASIDE}.{os.urandom(3).hex()}")
        os.rename(path, path + ASIDE)


def put(path: str, content: bytes, mode: int) -> None:
    # Another box of this state may be reading it, so it is left alone if it is right.
    if atomic.read(path, len(content) + 1) != content or (os.stat(path).st_mode ^ mode) & 0o100:
        atomic.replace(path, content, mode)


def update(left: dict[str, list[str]]) -> None:
    def attempt(path: str, step: Callable[..., None], *args: object) -> bool:
        try:
            step(path, *args)
        except OSError as error:
            left.setdefault(error.strerror or str(error), []).append(path)
            return False
        return True

    places = Places()
    wanted = read_archive(places, left)
    recorded = read_record()
    if recorded is None:
        # The box still starts, since only a box can remove that file.
        left[f"{RECORD} was written by a newer boxbuild; upgrade this one"] = ["your files"]
        return
    # The box may have changed the record, or the folders on the way.
    before = {path for path in recorded if places.real(path) == path and places.lasts(path)}
    # Another box of this state has those, in its writable home or a private folder.
    elsewhere = [path for path in recorded if not places.lasts(path)]
    stuck = [path for path in before - wanted.keys() if not attempt(path, take_out)]
    ready = [path for path in wanted if path in before or attempt(path, set_aside)]
    lasting = sorted([*elsewhere, *filter(places.lasts, stuck + ready)])
    if lasting != recorded or not lasting:
        write_record(lasting)
    for path in ready:
        attempt(path, put, *wanted[path])
    # A mount there is the user's, and for one inside it the engine has made the folder root's.
    if places.mount_of(SEALED) == "/tmp" and os.access(SEALED, os.W_OK):
        attempt(SEALED + "/.gitignore", put, b"", 0o644)
        os.chmod(SEALED, 0o555)


def share() -> None:
    left: dict[str, list[str]] = {}
    try:
        with atomic.Lock(STATE, 30):
            update(left)
    except OSError as error:
        sys.exit(
            f"boxbuild: cannot share your files: {error}; to go without, set BOXBUILD_PERSONAL=0"
        )
    for reason, names in left.items():
        shown = ", ".join(names[:4]) + (f" and {len(names) - 4} more" if names[4:] else "")
        shown = "".join(c if c.isprintable() else "?" for c in shown)
        print(f"boxbuild: not shared: {shown} ({reason})", file=sys.stderr)
