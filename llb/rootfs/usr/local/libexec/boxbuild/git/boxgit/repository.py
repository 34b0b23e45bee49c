"""Asks git which of the paths that the box cannot change a step would write."""

import functools
import os
import subprocess
from collections.abc import Iterable, Iterator

# The library lets a git with this variable start unchecked.
CHECKED = "BOXBUILD_GIT_CHECKED"
ABSENT, SUBMODULE = "000000", "160000"


def folders_above(path: str) -> Iterator[str]:
    while path := path.rpartition("/")[0]:
        yield path


class Repository:
    """Its paths start at the top of the work tree. A question that git cannot answer
    has an empty answer, since the command itself is about to fail in the same way."""

    def __init__(self, program: str, options: list[str], mounts: list[str]) -> None:
        self._command = [program, *options]
        places = self.git("rev-parse", "--show-toplevel", "--absolute-git-dir", "--show-prefix")
        # 'git apply' needs no repository.
        self.top, self.git_dir, self.prefix = (places or os.getcwd() + "\n\n").split("\n")[:3]
        self._at_top = ["-C", self.top, f"--git-dir={self.git_dir}", f"--work-tree={self.top}"]

        inside = [
            (mount[0], mount[len(self.top) + 2 :])
            for mount in mounts
            if mount[1:].startswith(self.top + "/") and mount[1:] != self.top + "/.git"
        ]
        # No mount can be moved, and these cannot be written either.
        self.mounts = {path for _, path in inside}
        self.fixed = {path for mode, path in inside if mode == "r" or path.endswith("/.git")}
        self._above = {folder: path for path in self.fixed for folder in folders_above(path)}

    def git(self, *args: str, stdin: bytes = b"") -> str:
        done = subprocess.run(
            [*self._command, *args],
            input=stdin,
            capture_output=True,
            env={**os.environ, CHECKED: "1"},
            check=False,
        )
        return os.fsdecode(done.stdout)

    def git_at_top(self, *args: str, stdin: bytes = b"") -> str:
        return self.git(*self._at_top, *args, stdin=stdin)

    def enter_top(self) -> None:
        self._command += self._at_top

    def resolve(self, name: str, kind: str = "commit") -> str:
        name = "@{-1}" if name == "-" else name
        if "..." in name and not name.startswith(":/"):
            return self.merge_base(*(side or "HEAD" for side in name.split("...", 1)))
        # In two steps, since a suffix would become part of a name such as ":/text".
        if ":" in name:
            name = self.git("rev-parse", "-q", "--verify", "--end-of-options", name).strip()
        return self.git(
            "rev-parse", "-q", "--verify", "--end-of-options", f"{name}^{{{kind}}}"
        ).strip()

    def merge_base(self, *commits: str) -> str:
        return self.git("merge-base", *commits).strip()

    @functools.cached_property
    def empty(self) -> str:
        return self.git("hash-object", "-t", "tree", "--stdin").strip()

    @functools.cached_property
    def head(self) -> str:
        return self.resolve("HEAD") or self.empty

    @functools.cached_property
    def tracked(self) -> dict[str, tuple[str, str]]:
        """The mode and object of each fixed file of the index."""
        listing = self.git_at_top("--literal-pathspecs", "ls-files", "-sz", "--", *self.fixed)
        entries = (entry.split("\t", 1) for entry in listing.split("\0")[:-1])
        return {path: (info.split()[0], info.split()[1]) for info, path in entries}

    def is_fixed(self, path: str) -> bool:
        return path in self.fixed or not self.fixed.isdisjoint(folders_above(path))

    def mount_of(self, path: str) -> str:
        return next((folder for folder in folders_above(path) if folder in self.mounts), "")

    def among(self, paths: Iterable[str]) -> set[str]:
        """The fixed paths that go if these are replaced."""
        return {
            self._above.get(path, path)
            for path in paths
            if path in self._above or self.is_fixed(path)
        }

    def _writes(self, command: str, *args: str, stdin: bytes = b"") -> set[str]:
        """Where a diff's second side is not what the work tree has already."""
        raw = self.git(command, "-r", "-z", "--raw", "--no-renames", *args, stdin=stdin).split("\0")
        found = set()
        for info, path in zip(raw[::2], raw[1::2], strict=False):
            _, mode, _, name, _ = info.split()
            entry = None if mode == ABSENT else (mode, name)
            if self.is_fixed(path) and self.tracked.get(path) != entry:
                found.add(path)
            elif path in self._above and mode not in (ABSENT, SUBMODULE):
                found.add(self._above[path])
        return found

    def between(self, old: str, new: str) -> set[str]:
        return self._writes("diff-tree", old, new, "--") if old and new else set()

    def edited(self, pathspec: Iterable[str] = ()) -> set[str]:
        """Read-only files that the host has edited. Git takes hidden ones for unchanged."""
        if not self.tracked:
            return set()
        names = self.git("diff", "-z", "--name-only", "--no-relative", "--", *pathspec)
        return set(names.split("\0")) & self.tracked.keys()

    def forced_to(self, tree: str, pathspec: Iterable[str] = (), *options: str) -> set[str]:
        if not tree:
            return set()
        changes = self._writes("diff-index", "--cached", "-R", *options, tree, "--", *pathspec)
        return changes | self.edited(pathspec)

    def merged(self, steps: list[tuple[str, str]]) -> set[str]:
        """What the changes from each first commit to its second do to the work tree."""
        pairs = "".join(f"{new} {old}\n" for old, new in steps).encode()
        options = ("--stdin", "--root", "--no-commit-id")
        found = self._writes("diff-tree", *options, stdin=pairs) if steps else set()
        if found or not steps or not self.tracked:
            return found
        # A change follows a file that has since been renamed.
        fields = self.git(
            "diff-tree",
            "-r",
            "-z",
            "-M",
            "--diff-filter=R",
            "--name-status",
            steps[0][0],
            self.head,
        ).split("\0")
        renamed = dict(zip(fields[1::3], fields[2::3], strict=False))
        changed = self.git("diff-tree", "-r", "-z", "--name-only", *options, stdin=pairs).split(
            "\0"
        )
        return self.among(renamed[path] for path in changed if path in renamed)

    def steps(self, *revisions: str, parent: int = 1) -> list[tuple[str, str]]:
        """Each commit of a range, after its parent."""
        lines = self.git("rev-list", "--parents", "--reverse", *revisions, "--").splitlines()
        return [("".join(ids[parent : parent + 1]), ids[0]) for ids in map(str.split, lines)]
