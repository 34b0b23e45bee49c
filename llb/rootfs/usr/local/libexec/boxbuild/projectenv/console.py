"""What setup.sh prints and asks."""

import os
import sys
from collections.abc import Sequence
from typing import TextIO

ANSWER_LIMIT = 1024


def coloured(stream: TextIO) -> bool:
    if os.environ.get("NO_COLOR"):
        return False
    if force := os.environ.get("FORCE_COLOR"):
        return force not in ("0", "false")
    return stream.isatty() and os.environ.get("TERM") != "dumb"


def _write(text: str, stream: TextIO, style: str = "", end: str = "\n") -> None:
    # Names and versions come from packages, which must not steer the terminal.
    text = "".join(c if c.isprintable() or c == "\n" else "?" for c in text)
    if style and coloured(stream):
        text = f"\x1b[{style}m{text}\x1b[0m"
    print(text, file=stream, end=end, flush=True)


def say(text: str = "") -> None:
    _write(text, sys.stdout)


def heading(text: str) -> None:
    _write(text, sys.stdout, "1;36")


def success(text: str) -> None:
    _write(text, sys.stdout, "32")


def warning(text: str) -> None:
    _write(text, sys.stdout, "33")


def error(text: str) -> None:
    _write(f"setup.sh: {text}", sys.stderr, "31")


def table(rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = (cell.ljust(width) for cell, width in zip(row, widths, strict=True))
        say(("  " + "  ".join(cells)).rstrip())


def ask(prompt: str) -> str:
    """Returns the answer in lower case. The end of input counts as an empty one."""
    _write(prompt, sys.stdout, "1", end="")
    line = sys.stdin.buffer.readline(ANSWER_LIMIT) if sys.stdin else b""
    if not line or not sys.stdin.isatty():
        say()
    return line.decode(errors="replace").strip().lower()
