"""The locked stacks, which the image holds as pip requirements files."""

from dataclasses import dataclass
from pathlib import Path

from projectenv import plain

FOLDER = Path("/usr/share/boxbuild/stacks")


@dataclass(frozen=True)
class Pin:
    name: str
    version: str
    hashes: tuple[str, ...]

    def requirement(self) -> str:
        hashes = " ".join(f"--hash=sha256:{digest}" for digest in self.hashes)
        return f"{self.name}=={self.version} {hashes}"


@dataclass(frozen=True)
class Stack:
    name: str
    requested: tuple[str, ...]
    """The names that were asked for. The other pins came with them."""
    pins: tuple[Pin, ...]


def _parse(path: Path) -> Stack:
    header, *lines = path.read_text().splitlines()
    requested = [word.partition("==")[0] for word in header.removeprefix("# requested:").split()]
    pins = []
    for line in lines:
        if words := line.partition("#")[0].split():
            name, _, version = words[0].partition("==")
            hashes = tuple(word.removeprefix("--hash=sha256:") for word in words[1:])
            pins.append(Pin(plain(name), version, hashes))
    return Stack(path.stem, tuple(map(plain, requested)), tuple(pins))


def load() -> dict[str, Stack]:
    return {path.stem: _parse(path) for path in sorted(FOLDER.glob("*.txt"))}


def all_pins(known: dict[str, Stack]) -> list[Pin]:
    return list(dict.fromkeys(pin for stack in known.values() for pin in stack.pins))
