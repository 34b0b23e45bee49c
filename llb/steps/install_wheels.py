"""Install wheels into a venv that is staged under another root.

Usage: install_wheels.py ROOT VENV WHEEL...

pip would do, but it takes a second to start from its own wheel, once for each
layer, and its bytecode depends on what else it compiled before.
"""

import base64
import configparser
import csv
import fcntl
import functools
import hashlib
import os
import py_compile
import re
import sys
import sysconfig
import warnings
import zipfile

from workers import run_apart

# Modules whose path below site-packages matches this get no bytecode.
UNUSED = re.compile(os.environ.get("UNUSED_MODULES", "$^"))

LAUNCHER = """\
#!{python}
import sys
from {module} import {first}
if __name__ == "__main__":
    sys.exit({function}())
"""


class Installation:
    """The files of one wheel, and the RECORD that lists them.

    Paths are strings, since pathlib would take longer than the writing.
    """

    def __init__(self, root: str, venv: str, info: str) -> None:
        version = f"python{sysconfig.get_python_version()}"
        self.root = root
        self.python = f"{venv}/bin/python3"
        self.site = f"{venv}/lib/{version}/site-packages"
        self.info = info
        self.schemes = {
            "purelib": self.site,
            "platlib": self.site,
            "scripts": f"{venv}/bin",
            "headers": f"{venv}/include/site/{version}/{info.partition('-')[0]}",
            "data": venv,
        }
        self.record: dict[str, tuple[str, str]] = {}
        self.lock = os.open(root, os.O_RDONLY)
        self.make_folder = functools.cache(functools.partial(os.makedirs, exist_ok=True))

    def write(self, path: str, data: bytes, executable: bool = False) -> None:
        target, mode = self.root + path, 0o755 if executable else 0o644
        self.make_folder(os.path.dirname(target))
        # The wheels of a namespace may share a file. If they disagreed, they would race for it.
        fcntl.flock(self.lock, fcntl.LOCK_EX)
        try:
            with open(os.open(target, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
                file.write(data)
        except FileExistsError:
            with open(target, "rb") as other:
                if other.read() != data or os.stat(target).st_mode & 0o777 != mode:
                    raise ValueError(f"another wheel has {path} too, with other content") from None
        finally:
            fcntl.flock(self.lock, fcntl.LOCK_UN)
        digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=")
        self.record[path] = (f"sha256={digest.decode()}", str(len(data)))

    def unpack(self, wheel: zipfile.ZipFile) -> None:
        for member in wheel.infolist():
            name = member.filename
            if member.is_dir() or name == f"{self.info}/RECORD":
                continue
            if name.startswith("/") or ".." in name.split("/"):
                raise ValueError(f"{name} lies outside the venv")
            data = wheel.read(member)
            executable = bool(member.external_attr >> 16 & 0o111)
            name = os.path.normpath(name)
            path, parts = f"{self.site}/{name}", name.split("/", 2)
            if parts[0].endswith(".data") and len(parts) > 2:
                path = f"{self.schemes[parts[1]]}/{parts[2]}"
                if parts[1] == "scripts":
                    executable = True
                    if data.startswith(b"#!python"):
                        data = f"#!{self.python}\n".encode() + data.partition(b"\n")[2]
            self.write(path, data, executable)

    def write_launchers(self) -> None:
        points = configparser.ConfigParser(delimiters="=", interpolation=None)
        points.optionxform = str  # type: ignore[method-assign,assignment]
        points.read(f"{self.root}{self.site}/{self.info}/entry_points.txt", encoding="utf-8")
        for group in ("console_scripts", "gui_scripts"):
            for name, value in points[group].items() if group in points else ():
                if "/" in name:
                    raise ValueError(f"the script {name} lies outside the venv")
                module, function = (part.strip() for part in value.split("[")[0].split(":"))
                first = function.split(".")[0]
                text = LAUNCHER.format(
                    python=self.python, module=module, first=first, function=function
                )
                self.write(f"{self.schemes['scripts']}/{name}", text.encode(), executable=True)

    def compile(self) -> None:
        # Python prefers an extension module, and never reads the source beside it.
        native = {re.sub(r"\.[^/]*$", ".py", path) for path in self.record if path.endswith(".so")}
        for path in sorted(self.record.keys() - native):
            module = path.removeprefix(self.site + "/")
            if module == path or not module.endswith(".py") or UNUSED.match(module):
                continue
            # The root is read-only, so no import needs to look at the source again.
            # Like pip, pass over templates and samples that are not valid Python.
            compiled = py_compile.compile(
                self.root + path,
                dfile=path,
                invalidation_mode=py_compile.PycInvalidationMode.UNCHECKED_HASH,
                quiet=2,
            )
            if compiled:
                self.record[compiled.removeprefix(self.root)] = ("", "")

    def write_record(self) -> None:
        self.write(f"{self.site}/{self.info}/INSTALLER", b"boxbuild\n")
        path, inside = f"{self.site}/{self.info}/RECORD", self.site + "/"
        self.record[path] = ("", "")
        with open(self.root + path, "w", encoding="utf-8", newline="") as file:
            writer = csv.writer(file)
            for name, row in sorted(self.record.items()):
                if name.startswith(inside):
                    writer.writerow((name.removeprefix(inside), *row))
                else:
                    writer.writerow((os.path.relpath(name, self.site), *row))


def install(root: str, venv: str, path: str) -> None:
    try:
        with zipfile.ZipFile(path) as wheel:
            tops = {name.partition("/")[0] for name in wheel.namelist()}
            infos = [top for top in tops if top.endswith(".dist-info")]
            if len(infos) != 1:
                raise ValueError("a wheel must have exactly one .dist-info folder")
            installation = Installation(root, venv, infos[0])
            installation.unpack(wheel)
        installation.write_launchers()
        installation.compile()
        installation.write_record()
    except (ValueError, KeyError, OSError, zipfile.BadZipFile) as error:
        sys.exit(f"cannot install {os.path.basename(path).split('.')[0]}: {error}")


def main(root: str, venv: str, *wheels: str) -> int:
    warnings.simplefilter("ignore", SyntaxWarning)
    largest_first = sorted(wheels, key=os.path.getsize, reverse=True)
    return run_apart(functools.partial(install, root, venv, wheel) for wheel in largest_first)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
