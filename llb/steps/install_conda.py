"""Install conda packages into /opt/conda, staged under another root.

A conda installer wants all packages at once, and records when it ran. Here each
package's files follow from that package alone, so it can have its own layer,
and internal/kind/conda/files.go can say what they must be.
"""

import argparse
import ctypes
import io
import json
import os
import re
import shutil
import subprocess
import sys
import tarfile
import zipfile
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import IO, Any

PREFIX = PurePosixPath("/opt/conda")
CHUNK = 1 << 20
# Java prefers jssecacerts to its own store, when the entrypoint has written this file.
JAVA_CERTIFICATES = "/var/tmp/.ca-certificates.jks"
LAUNCHER = """\
#!{prefix}/bin/python
import sys
from {module} import {first}
if __name__ == "__main__":
    sys.exit({function}())
"""


class Buffer(ctypes.Structure):
    _fields_ = (("data", ctypes.c_char_p), ("size", ctypes.c_size_t), ("pos", ctypes.c_size_t))


class Zstd(io.RawIOBase):
    """Python reads zstd only from 3.14 on. dpkg's library is in every box."""

    def __init__(self, packed: IO[bytes]) -> None:
        self.library = ctypes.CDLL("libzstd.so.1")
        self.library.ZSTD_createDStream.restype = ctypes.c_void_p
        self.library.ZSTD_decompressStream.restype = ctypes.c_ssize_t
        self.stream = ctypes.c_void_p(self.library.ZSTD_createDStream())
        self.packed, self.input = packed, Buffer()

    def readinto(self, into: Any) -> int:
        memory = (ctypes.c_char * len(into)).from_buffer(into)
        output = Buffer(ctypes.addressof(memory), len(into))
        while True:
            if self.input.pos == self.input.size:
                chunk = self.packed.read(CHUNK)
                self.input = Buffer(chunk, len(chunk))
            buffers = ctypes.byref(output), ctypes.byref(self.input)
            if self.library.ZSTD_decompressStream(self.stream, *buffers) < 0:
                raise ValueError("its zstd stream is damaged")
            if output.pos or not self.input.size:
                return int(output.pos)

    def close(self) -> None:
        if not self.closed:
            self.library.ZSTD_freeDStream(self.stream)
        super().close()


def members(package: Path, part: str) -> Iterator[tuple[str, tarfile.TarInfo, Any]]:
    """Yields a .conda's "info" or "pkg" part. A .tar.bz2 has both in one."""
    packed: Any = package.open("rb")
    if package.suffix == ".conda":
        outer = zipfile.ZipFile(packed)
        packed = Zstd(outer.open({n.split("-")[0]: n for n in outer.namelist()}[part]))
    with packed, tarfile.open(fileobj=packed, mode="r|*", bufsize=64 << 10) as archive:
        for member in archive:
            content = archive.extractfile(member) if member.isreg() else None
            yield os.path.normpath(member.name), member, content


def relocate(data: bytes, placeholder: bytes, binary: bool) -> bytes:
    prefix = bytes(PREFIX)
    if not binary:
        return data.replace(placeholder, prefix)
    if len(placeholder) < len(prefix):
        raise ValueError(f"a program in it has no room for the path {PREFIX}")
    # Each C string is padded, so that nothing after it moves.
    return re.sub(
        re.escape(placeholder) + rb"[^\0]*\0",
        lambda found: found[0].replace(placeholder, prefix).ljust(len(found[0]), b"\0"),
        data,
    )


def redate(bytecode: bytes) -> bytes:
    """Bytecode with no flags counts only while it has the time of its source."""
    if len(bytecode) < 16 or bytecode[2:8] != b"\r\n\0\0\0\0":
        return bytecode
    epoch = int(os.environ["SOURCE_DATE_EPOCH"])
    return bytecode[:8] + epoch.to_bytes(4, "little") + bytecode[12:]


class Installation:
    """One package on its way into the prefix."""

    def __init__(self, root: Path, site: PurePosixPath | None, chosen: bool) -> None:
        self.prefix = root / PREFIX.relative_to("/")
        self.site, self.chosen = site, chosen
        self.folders: set[Path] = set()

    def place(self, name: str) -> Path:
        top, _, rest = name.partition("/")
        if self.site and top == "site-packages":
            return self.prefix / self.site.relative_to(PREFIX) / rest
        if self.site and top == "python-scripts":
            return self.prefix / "bin" / rest
        return self.prefix / name

    def clear(self, path: Path) -> Path:
        """Makes way for a file. As with conda, the later of two packages keeps a path."""
        if path.parent not in self.folders:
            if not path.parent.resolve().is_relative_to(self.prefix):
                raise ValueError(f"its file {path.name} lies outside {PREFIX}")
            path.parent.mkdir(parents=True, exist_ok=True)
            self.folders.add(path.parent)
        path.unlink(missing_ok=True)
        return path

    def link(self, path: Path, target: str) -> None:
        self.clear(path).symlink_to(target)
        self.folders.clear()

    def add_links_to(self, path: Path) -> None:
        if self.chosen and path.parent == self.prefix / "bin" and not path.name.startswith("."):
            self.link(self.prefix / "chosen" / path.name, f"../bin/{path.name}")
        elif path.parts[-3:] == ("lib", "security", "cacerts"):
            self.link(path.with_name("jssecacerts"), JAVA_CERTIFICATES)

    def unpack(self, package: Path, paths: dict[str, dict[str, str]]) -> None:
        written: dict[str, Path] = {}
        for name, member, content in members(package, "pkg"):
            if name.startswith("info/") or member.isdir():
                continue
            path, placeholder = self.place(name), paths.get(name, {}).get("prefix_placeholder")
            if member.issym():
                self.link(path, member.linkname)
            elif member.islnk():
                shutil.copyfile(written[os.path.normpath(member.linkname)], self.clear(path))
            elif not member.isreg():
                raise ValueError(f"{name} is a device or a pipe")
            elif placeholder or name.endswith(".pyc"):
                data = content.read()
                if placeholder:
                    binary = paths[name].get("file_mode") == "binary"
                    data = relocate(data, placeholder.encode(), binary)
                self.clear(path).write_bytes(redate(data) if name.endswith(".pyc") else data)
            else:
                with self.clear(path).open("wb") as file:
                    shutil.copyfileobj(content, file, CHUNK)
            if not member.issym():
                written[name] = path
                path.chmod(0o755 if member.mode & 0o111 else 0o644)
            self.add_links_to(path)

    def write_launcher(self, entry_point: str) -> None:
        command, module, function = re.split("[=:]", "".join(entry_point.split()))
        first = function.split(".")[0]
        path = self.clear(self.prefix / "bin" / command)
        path.write_text(
            LAUNCHER.format(prefix=PREFIX, module=module, first=first, function=function)
        )
        path.chmod(0o755)
        self.add_links_to(path)

    def install(self, package: Path) -> None:
        info = {
            name: json.load(content)
            for name, _, content in members(package, "info")
            if name in ("info/paths.json", "info/link.json")
        }
        if "info/paths.json" not in info:
            raise ValueError("it is too old to list its files; ask for a newer version")
        paths = {entry["_path"]: entry for entry in info["info/paths.json"]["paths"]}
        for name in paths:
            if re.fullmatch(r"bin/\..*-(pre|post)-link\.sh", name):
                raise ValueError(
                    f"it needs its script {name} to be run, whose result no pin would cover; "
                    "take it, or the package that needs it, from apt"
                )
        self.unpack(package, paths)
        if self.site:
            for point in info.get("info/link.json", {}).get("noarch", {}).get("entry_points") or ():
                self.write_launcher(point)


def compile_site(root: Path, site: PurePosixPath) -> None:
    # The root is read-only, so no import needs to look at the source again.
    # Like conda, pass over templates and samples that are not valid Python.
    script = (
        "import compileall, py_compile, sys; compileall.compile_dir(sys.argv[1], 99, sys.argv[2], "
        "force=True, quiet=2, invalidation_mode=py_compile.PycInvalidationMode.UNCHECKED_HASH)"
    )
    staged = root / site.relative_to("/")
    subprocess.run([PREFIX / "bin/python", "-SWignore", "-c", script, staged, site], check=True)


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--site", type=PurePosixPath, help="for packages that fit any Python")
    parser.add_argument("--chosen", action="append", default=[], help="a package that leads PATH")
    parser.add_argument("root", type=Path)
    parser.add_argument("packages", type=Path, nargs="+", help="each as NAME.HASH.EXTENSION")
    args = parser.parse_args()
    for package in args.packages:
        name = package.name.rsplit(".", 2)[0]
        try:
            Installation(args.root, args.site, name in args.chosen).install(package)
        except (ValueError, KeyError, OSError, tarfile.TarError, zipfile.BadZipFile) as error:
            sys.exit(f"cannot install the conda package {name}: {error}")
    if args.site:
        compile_site(args.root, args.site)


if __name__ == "__main__":
    main()
