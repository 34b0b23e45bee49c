"""The .setup-pkgs file: what setup.sh put into a venv. docs/setup.md gives the format."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path

from projectenv import SetupError, plain

NAME = ".setup-pkgs"
FORMAT = 1
SIZE_LIMIT = 1 << 20

# The words end up on pip's command line, so none may look like an option or a path.
_WORD = re.compile(r"[A-Za-z0-9][A-Za-z0-9._+!-]*")


@dataclass
class Record:
    creating: bool = False
    """The venv itself is not complete."""
    stacks: set[str] = field(default_factory=set)
    packages: set[tuple[str, str]] = field(default_factory=set)
    """Names and versions that a stack brought in. Any other version is the user's."""
    pending: set[str] = field(default_factory=set)
    """Packages that pip was changing, whose files may be incomplete."""

    def text(self) -> str:
        lines = [
            "# What setup.sh put into this venv. 'setup.sh remove' reads it.",
            f"format {FORMAT}",
            *(["creating"] if self.creating else []),
            *(f"stack {name}" for name in sorted(self.stacks)),
            *(f"package {name}=={version}" for name, version in sorted(self.packages)),
            *(f"pending {name}" for name in sorted(self.pending)),
        ]
        return "\n".join(lines) + "\n"


def parse(text: str) -> Record:
    """Raises ValueError for anything that it does not understand."""
    record, versioned = Record(), False
    for number, line in enumerate(text.splitlines(), 1):
        words = line.partition("#")[0].replace("==", " ").split()
        if not all(_WORD.fullmatch(word) for word in words):
            raise ValueError(f"line {number} is damaged")
        match words:
            case []:
                pass
            case ["format", version] if not versioned:
                if version != str(FORMAT):
                    raise ValueError(f"it has format {version}, which needs a newer boxbuild")
                versioned = True
            case [name, version] if not versioned and "==" in line.partition("#")[0]:
                # A plain list, as the setup.sh of a Dockerfile-based box keeps.
                record.packages.add((plain(name), version))
            case _ if not versioned:
                raise ValueError(f"line {number} should be 'format {FORMAT}' or NAME==VERSION")
            case ["creating"]:
                record.creating = True
            case ["stack", name]:
                record.stacks.add(name)
            case ["package", name, version]:
                record.packages.add((name, version))
            case ["pending", name]:
                record.pending.add(name)
            case _:
                raise ValueError(f"line {number} is damaged")
    return record


def read(venv: Path) -> Record:
    path = venv / NAME
    if not path.is_file():
        return Record()
    try:
        if path.stat().st_size > SIZE_LIMIT:
            raise ValueError("it is larger than 1 MiB")
        return parse(path.read_text(encoding="utf-8-sig", errors="replace"))
    except ValueError as error:
        raise SetupError(
            f"cannot read {path}: {error}. Nothing was changed. "
            "If you delete that file, every package in the venv counts as installed by hand."
        ) from None


def write(venv: Path, record: Record) -> None:
    """Replaces the file in one step, so that a crash leaves the old one or the new."""
    if record == Record():
        (venv / NAME).unlink(missing_ok=True)
        return
    draft = venv / (NAME + ".new")
    with draft.open("w", encoding="utf-8") as file:
        file.write(record.text())
        file.flush()
        os.fsync(file.fileno())
    draft.replace(venv / NAME)
