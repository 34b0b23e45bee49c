"""Prints the packages of the image that it runs in, as a JSON list. It runs none of them.

The arguments are patterns for requirements files, whose packages are only listed.
"""

import glob
import json
import os
import re
import sys
from collections.abc import Iterator

Package = dict[str, object]

NOT_THE_IMAGE = {"/dev", "/proc", "/sys"}


def read(path: str) -> str:
    try:
        with open(path, encoding="utf-8-sig", errors="replace") as file:
            return file.read()
    except OSError:
        return ""


def fields(paragraph: str) -> dict[str, str]:
    return dict(re.findall(r"(?m)^([\w-]+): *(.*?)\s*$", paragraph))


def apt() -> Iterator[Package]:
    with open("/var/lib/dpkg/status", encoding="utf-8", errors="replace") as status:
        paragraphs = status.read().split("\n\n")
    for deb in map(fields, paragraphs):
        if "Version" in deb and not deb.get("Status", "").endswith(
            (" not-installed", " config-files")
        ):
            source, _, version = deb.get("Source", "").partition(" ")
            yield {
                "kind": "apt",
                "name": deb["Package"],
                "version": deb["Version"],
                "source": source,
                "sourceVersion": version.strip("()"),
            }


def python(path: str) -> Iterator[Package]:
    text = read(path + "/METADATA") or read(path + "/PKG-INFO") or read(path)
    headers = fields(text.partition("\n\n")[0])
    folder, base = os.path.split(os.path.splitext(path)[0])
    name, version, *_ = (base + "-").split("-")
    yield {
        "kind": "python",
        "name": headers.get("Name", name),
        "version": headers.get("Version", version),
        "path": folder,
    }


def npm(folder: str) -> Iterator[Package]:
    try:
        manifest = {
            key: value
            for key, value in json.loads(read(folder + "/package.json")).items()
            if isinstance(value, str)
        }
    except (ValueError, AttributeError, RecursionError):
        manifest = {}
    # An alias is installed under another name than its own, and either may be asked for.
    names = set(re.findall(r"/node_modules/((?:@[^/]+/)?[^/@.][^/]*)$", folder))
    if "name" in manifest and "version" in manifest:
        names.add(manifest["name"])
    for name in sorted(names):
        yield {"kind": "npm", "name": name, "version": manifest.get("version", ""), "path": folder}


def walk(folder: str) -> Iterator[Package]:
    try:
        entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
    except PermissionError:
        # Nor could a box run what is in there.
        return
    for entry in entries:
        if entry.name.endswith((".dist-info", ".egg-info")):
            yield from python(entry.path)
        elif entry.name == "package.json":
            yield from npm(folder)
        elif folder.endswith("/conda-meta") and (
            record := re.fullmatch(r"(.+)-([^-]+)-[^-]+\.json", entry.name)
        ):
            yield {
                "kind": "conda",
                "name": record[1],
                "version": record[2],
                "path": os.path.dirname(folder),
            }
        elif entry.is_dir(follow_symlinks=False) and entry.path not in NOT_THE_IMAGE:
            yield from walk(entry.path)


def listed(patterns: list[str]) -> Iterator[Package]:
    for path in sorted(path for pattern in patterns for path in glob.glob(pattern)):
        for name, version in re.findall(r"(?m)^([\w.-]+)==([^\s;]+)", read(path)):
            yield {"kind": "python", "name": name, "version": version, "path": path, "listed": True}


if __name__ == "__main__":
    json.dump([*apt(), *walk("/"), *listed(sys.argv[1:])], sys.stdout)
