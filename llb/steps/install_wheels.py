"""Install wheels into a venv that is staged under another root.

Usage: install_wheels.py ROOT VENV WHEEL...

pip would do, but it takes a second to start from its own wheel, once for each
layer, and its bytecode depends on what else it compiled before.
"""

import base64
import configparser
import csv
import hashlib
import os
import py_compile
import sys
import sysconfig
import warnings
import zipfile
from pathlib import Path, PurePosixPath

LAUNCHER = """\
#!{python}
import sys
from {module} import {first}
if __name__ == "__main__":
    sys.exit({function}())
"""


class Installation:
    """The files of one wheel, and the RECORD that lists them."""

    def __init__(self, root: Path, venv: PurePosixPath, info: str) -> None:
        version = f"python{sysconfig.get_python_version()}"
        self.root = root
        self.python = venv / "bin/python3"
        self.site = venv / "lib" / version / "site-packages"
        self.info = info
        self.schemes = {
            "purelib": self.site,
            "platlib": self.site,
            "scripts": venv / "bin",
            "headers": venv / "include/site" / version / info.split("-")[0],
            "data": venv,
        }
        self.record: dict[PurePosixPath, tuple[str, str]] = {}

    def staged(self, path: PurePosixPath) -> Path:
        return self.root / path.relative_to("/")

    def write(self, path: PurePosixPath, data: bytes, executable: bool = False) -> None:
        target = self.staged(path)
        target.parent.mkdir(parents=True, exist_ok=True)
        # The wheels of a namespace may share a file. If they disagreed, they would race for it.
        draft = target.with_name(f".{os.getpid()}.draft")
        draft.write_bytes(data)
        draft.chmod(0o755 if executable else 0o644)
        try:
            os.link(draft, target)
        except FileExistsError:
            if target.read_bytes() != data or target.stat().st_mode != draft.stat().st_mode:
                raise ValueError(f"another wheel has {path} too, with other content") from None
        finally:
            draft.unlink()
        digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=")
        self.record[path] = (f"sha256={digest.decode()}", str(len(data)))

    def unpack(self, wheel: zipfile.ZipFile) -> None:
        for member in wheel.infolist():
            name = PurePosixPath(member.filename)
            if member.is_dir() or member.filename == f"{self.info}/RECORD":
                continue
            if name.is_absolute() or ".." in name.parts:
                raise ValueError(f"{name} lies outside the venv")
            data = wheel.read(member)
            executable = bool(member.external_attr >> 16 & 0o111)
            path = self.site / name
            if name.parts[0].endswith(".data") and len(name.parts) > 2:
                path = self.schemes[name.parts[1]].joinpath(*name.parts[2:])
                if name.parts[1] == "scripts":
                    executable = True
                    if data.startswith(b"#!python"):
                        data = f"#!{self.python}\n".encode() + data.partition(b"\n")[2]
            self.write(path, data, executable)

    def write_launchers(self) -> None:
        points = configparser.ConfigParser(delimiters="=", interpolation=None)
        points.optionxform = str  # type: ignore[method-assign,assignment]
        points.read(self.staged(self.site / self.info / "entry_points.txt"), encoding="utf-8")
        for group in ("console_scripts", "gui_scripts"):
            for name, value in points[group].items() if group in points else ():
                if "/" in name:
                    raise ValueError(f"the script {name} lies outside the venv")
                module, function = (part.strip() for part in value.split("[")[0].split(":"))
                first = function.split(".")[0]
                text = LAUNCHER.format(
                    python=self.python, module=module, first=first, function=function
                )
                self.write(self.schemes["scripts"] / name, text.encode(), executable=True)

    def compile(self) -> None:
        # Python prefers an extension module, and never reads the source beside it.
        native = {p.with_name(p.name.split(".")[0]) for p in self.record if p.suffix == ".so"}
        for path in sorted(self.record):
            if path.suffix != ".py" or self.site not in path.parents:
                continue
            if path.with_suffix("") in native:
                continue
            # The root is read-only, so no import needs to look at the source again.
            # Like pip, pass over templates and samples that are not valid Python.
            compiled = py_compile.compile(
                str(self.staged(path)),
                dfile=str(path),
                invalidation_mode=py_compile.PycInvalidationMode.UNCHECKED_HASH,
                quiet=2,
            )
            if compiled:
                self.record["/" / PurePosixPath(compiled).relative_to(self.root)] = ("", "")

    def write_record(self) -> None:
        self.write(self.site / self.info / "INSTALLER", b"boxbuild\n")
        path = self.site / self.info / "RECORD"
        self.record[path] = ("", "")
        with self.staged(path).open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows(
                (os.path.relpath(name, self.site), *row)
                for name, row in sorted(self.record.items())
            )


def install(root: Path, venv: PurePosixPath, path: str) -> None:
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


def main(root: str, venv: str, *wheels: str) -> int:
    # Bytecode can differ with what its process has seen before. So each wheel
    # gets a new process, whatever the number of cores and the other wheels.
    warnings.simplefilter("ignore", SyntaxWarning)
    slots, running, failed = len(os.sched_getaffinity(0)), 0, False
    for wheel in sorted(wheels, key=os.path.getsize, reverse=True):
        if running == slots:
            failed |= os.wait()[1] != 0
            running -= 1
        running += 1
        if os.fork() == 0:
            try:
                install(Path(root), PurePosixPath(venv), wheel)
            except (ValueError, KeyError, OSError, zipfile.BadZipFile) as error:
                sys.exit(f"cannot install {Path(wheel).name.split('.')[0]}: {error}")
            os._exit(0)
    for _ in range(running):
        failed |= os.wait()[1] != 0
    return int(failed)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
