"""Unpacks .debs into a root on all cores, and records them there as dpkg would.

Usage: unpack_debs.py ROOT DPKG_CONFIG DEB...

dpkg unpacks one package at a time, through several pipes and temporary names.
This writes each byte once. It leaves the packages in the state "unpacked", with
their preinst scripts still to run, and cannot replace a package or a file.
"""

import fnmatch
import gzip  # noqa: F401 (for tarfile)
import hashlib
import io
import lzma  # noqa: F401 (for tarfile)
import multiprocessing
import os
import re
import sys
import tarfile
from pathlib import Path
from typing import NamedTuple

DATABASE = "/var/lib/dpkg"
CONFIG = "/etc/dpkg/dpkg.cfg.d/boxbuild"
OWN_FOLDERS = [DATABASE, f"{DATABASE}/info", f"{DATABASE}/triggers", os.path.dirname(CONFIG)]
TIMES = (int(os.environ["SOURCE_DATE_EPOCH"]),) * 2
# base-files makes these links into /usr, and may be unpacked last.
MERGED = re.compile(r"/(s?bin|lib|lib64)(/|$)")


class Folder(NamedTuple):
    mode: int
    uid: int
    gid: int


class Package(NamedTuple):
    """What is left to do for a package once its files are written."""

    name: str
    status: str
    triggers: str
    folders: dict[str, Folder]
    links: list[str]


class Filter:
    """The path-exclude and path-include lines of a dpkg configuration."""

    def __init__(self, config: str) -> None:
        # The last rule that matches decides.
        rules = re.findall(r"^path-(exclude|include)=(\S+)", config, re.MULTILINE)[::-1]
        self.kinds = [kind for kind, _ in rules]
        self.rules = re.compile("|".join(f"({fnmatch.translate(glob)})" for _, glob in rules))
        self.above_included = tuple(
            glob.split("*")[0].rstrip("/") for kind, glob in rules if kind == "include"
        )

    def excludes(self, path: str, member: tarfile.TarInfo) -> bool:
        match = self.rules.match(path)
        if not match or self.kinds[(match.lastindex or 0) - 1] == "include":
            return False
        return not ((member.isdir() or member.issym()) and path.startswith(self.above_included))


def open_members(deb: bytes) -> list[tarfile.TarFile]:
    """Returns the control and the data archive of a .deb."""
    members, at = [], len("!<arch>\n")
    while at < len(deb):
        start = at + 60
        end = start + int(deb[at + 48 : at + 58])
        if deb.startswith((b"control.tar", b"data.tar"), at):
            members.append(tarfile.open(fileobj=io.BytesIO(deb[start:end])))  # noqa: SIM115
        at = end + end % 2
    return members


def write(path: str, archive: tarfile.TarFile, member: tarfile.TarInfo) -> None:
    if member.issym():
        os.symlink(member.linkname, path)
        os.lchown(path, member.uid, member.gid)
        os.utime(path, TIMES, follow_symlinks=False)
    elif member.islnk():
        os.link(member.linkname.lstrip("."), path)
    elif member.isreg():
        file = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL)
        archive.fileobj.seek(member.offset_data)
        for left in range(member.size, 0, -1 << 18):
            data = archive.fileobj.read(min(left, 1 << 18))
            while data:
                data = data[os.write(file, data) :]
        os.fchown(file, member.uid, member.gid)
        os.fchmod(file, member.mode)
        os.utime(file, TIMES)
        os.close(file)
    else:
        raise ValueError(f"{path} is a special file")


def record(name: str, text: str, mode: str = "x") -> None:
    with open(os.path.join(DATABASE, name), mode, encoding="utf-8") as file:
        file.write(text)
    os.utime(file.name, TIMES)


def unpack_control(control: tarfile.TarFile) -> tuple[str, dict[str, str]]:
    """Returns the name that dpkg knows a package by, and its control files."""
    members = {os.path.basename(m.name): m for m in control if m.isreg()}
    texts: dict[str, str] = {
        name: file.read().decode()
        for name in ("control", "conffiles", "triggers")
        if name in members and (file := control.extractfile(members[name]))
    }
    fields = dict(re.findall(r"^([\w-]+): *(.*)", texts["control"], re.MULTILINE))
    name = fields["Package"]
    if fields.get("Multi-Arch") == "same":
        name += ":" + fields["Architecture"]
    for suffix in members.keys() - {"control"}:
        write(f"{DATABASE}/info/{name}.{suffix}", control, members[suffix])
    return name, texts


def status_of(texts: dict[str, str]) -> str:
    """A configuration file is in its place already, so it is recorded with its hash."""
    lines = [texts["control"].rstrip("\n"), "Status: install ok unpacked"]
    if conffiles := texts.get("conffiles", "").splitlines():
        lines.append("Conffiles:")
    for line in conffiles:
        if line.startswith("/"):
            with open(line, "rb") as file:
                lines.append(f" {line} {hashlib.md5(file.read()).hexdigest()}")
        elif line:
            flag, path = line.split(maxsplit=1)
            lines.append(f" {path} newconffile {flag}")
    return "\n".join(lines) + "\n\n"


def unpack(deb: int, rules: Filter) -> Package:
    control, data = open_members(os.pread(deb, os.fstat(deb).st_size, 0))
    name, texts = unpack_control(control)
    listed, folders, links = [], {}, []
    for member in data:
        path = "/" + member.name.removeprefix("./")
        listed.append(path)
        if rules.excludes(path, member):
            continue
        if MERGED.match(path) and (member.isdir() or path.count("/") > 1):
            path = "/usr" + path
        if member.isdir():
            folders[path] = Folder(member.mode, member.uid, member.gid)
            os.makedirs(path, exist_ok=True)
        else:
            write(path, data, member)
        if member.issym():
            links.append(path)
    record(f"info/{name}.list", "".join(path + "\n" for path in listed))
    return Package(name, status_of(texts), texts.get("triggers", ""), folders, links)


def register_triggers(package: Package) -> None:
    for wait, trigger in re.findall(r"^interest(\S*)\s+(\S+)", package.triggers, re.MULTILINE):
        entry = package.name + ("/noawait\n" if wait == "-noawait" else "\n")
        if trigger.startswith("/"):
            trigger, entry = "File", f"{trigger} {entry}"
        record("triggers/" + trigger, entry, "a")


def finish(packages: list[Package], older: set[str]) -> None:
    """Does in one order what several packages have a say in."""
    # The first to ship a folder sets its mode, and base-files is installed first.
    packages.sort(key=lambda package: (package.name != "base-files", package.name))
    folders: dict[str, Folder] = {}
    for package in packages:
        record("status", package.status, "a")
        register_triggers(package)
        folders = package.folders | folders
    for package in packages:
        for path in folders.keys() & package.links:
            raise FileExistsError(0, "a link and a folder", path)
    for path, folder in folders.items():
        if path not in older:
            os.chown(path, folder.uid, folder.gid)
            os.chmod(path, folder.mode)
    for path in [*folders, *OWN_FOLDERS]:
        os.utime(path, TIMES)


def enter(root: str) -> None:
    """Inside the root, a package's links lead where they will in the image."""
    os.chroot(root)
    # An import would now find the modules that are being unpacked.
    sys.meta_path.clear()


def main(root: str, config: str, *paths: str) -> None:
    rules = Path(config).read_text(encoding="utf-8")
    # Largest first, so that no core is left with a big one at the end.
    debs = [os.open(path, os.O_RDONLY) for path in sorted(paths, key=os.path.getsize, reverse=True)]
    cores = len(os.sched_getaffinity(0))
    with multiprocessing.get_context("fork").Pool(cores, enter, [root]) as pool:
        enter(root)
        for folder in OWN_FOLDERS:
            os.makedirs(folder, exist_ok=True)
        older = {
            path
            for listing in Path(DATABASE, "info").glob("*.list")
            for path in listing.read_text(encoding="utf-8").splitlines()
        }
        if not older:
            record("info/format", "1\n")
            record(CONFIG, rules)
        finish(pool.starmap(unpack, [(deb, Filter(rules)) for deb in debs], 1), older)


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except FileExistsError as error:
        sys.exit(
            f"two packages have {error.filename2 or error.filename}, which only dpkg can settle: "
            "take one of them out of the stock box, and add it in boxbuild.toml"
        )
