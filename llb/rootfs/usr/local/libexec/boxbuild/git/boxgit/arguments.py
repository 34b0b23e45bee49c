"""Reads a subcommand's arguments as git's parse-options does."""

import functools
import os
import sys
from collections.abc import Callable

# The short options that take a value. After the colon are those whose value is
# optional, and so must be attached.
VALUED = {
    "am": "Cp:S",
    "apply": "Cp",
    "checkout": "bB",
    "cherry-pick": "mX:S",
    "clean": "e",
    "merge": "mFsX:S",
    "pull": "sXo:rSj",
    "rebase": "CsXx:Sr",
    "restore": "s",
    "revert": "mX:S",
    "stash": "m",
    "switch": "cC",
}


@functools.cache
def read_stdin() -> bytes:
    """Returns all of stdin, and leaves it there for git."""
    data = sys.stdin.buffer.read()
    with open(os.memfd_create("stdin"), "w+b") as copy:
        copy.write(data)
        copy.seek(0)
        os.dup2(copy.fileno(), 0)
    return data


def read_text(name: str) -> str:
    """A file that cannot be read is left for git to complain of."""
    try:
        with open(name, "rb") as file:
            return os.fsdecode(file.read())
    except OSError:
        return ""


class Arguments:
    def __init__(self, command: list[str], words: list[str], git: Callable[..., str]) -> None:
        self.options: list[tuple[str, str]] = []
        self.operands: list[str] = []
        # What follows "--", if that is there.
        self.paths: list[str] | None = None
        # Where one more option could go.
        self.end = len(words)

        known: list[str] = []
        if any(word.startswith("--") and word != "--" for word in words):
            known = git(*command, "--git-completion-helper-all").split()
        rest = list(reversed(words))
        while rest:
            word = rest.pop()
            if word in ("--", "--end-of-options"):
                self.end = len(words) - len(rest) - 1
                self.paths = rest[::-1]
                break
            if word.startswith("--"):
                self._long(word, rest, known)
            elif word.startswith("-") and word != "-":
                self._short(word[1:], rest, VALUED.get(command[0], ""))
            else:
                self.operands.append(word)

    def _long(self, word: str, rest: list[str], known: list[str]) -> None:
        name, equals, value = word.partition("=")
        # Git's list has "=" after an option that needs a value. A prefix will do for a name.
        exact = [option for option in known if option.rstrip("=") == name]
        full = next(iter(exact or [option for option in known if option.startswith(name)]), name)
        if full.endswith("=") and not equals and rest:
            value = rest.pop()
        self.options.append((full.rstrip("="), value))

    def _short(self, letters: str, rest: list[str], valued: str) -> None:
        for at, letter in enumerate(letters):
            if letter not in valued:
                self.options.append(("-" + letter, ""))
                continue
            value = letters[at + 1 :]
            if not value and rest and letter in valued.partition(":")[0]:
                value = rest.pop()
            self.options.append(("-" + letter, value))
            return

    def values(self, *names: str) -> list[str]:
        return [value for name, value in self.options if name in names]

    def has(self, *names: str) -> bool:
        return bool(self.values(*names))

    def last(self, *names: str) -> str:
        return ["", *self.values(*names)][-1]

    def all_operands(self) -> list[str]:
        return self.operands + (self.paths or [])

    def pathspec(self, skip: int = 0) -> list[str]:
        """Leaves out the first operands, which name something else."""
        file = self.last("--pathspec-from-file")
        if not file:
            return self.all_operands()[skip:]
        text = os.fsdecode(read_stdin()) if file == "-" else read_text(file)
        lines = text.split("\0") if self.has("--pathspec-file-nul") else text.splitlines()
        return [line for line in lines if line]
