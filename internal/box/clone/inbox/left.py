"""Names the work in a clone that its snapshot lacks. It runs in the clone, and writes nothing.

  inside SEED SNAPSHOT KNOWN...   all of it, but for what it began with and the KNOWN commits have,
                                  of which the first is the one that it began on
  outside FOLDER                  the uncommitted files of its worktrees in FOLDER's subfolders

A line of 'inside' is a kind, a space and words for the user. The kind is "work", "ignored", or a
commit's id: the words then name work only if no branch of the host has that commit.
"""

import functools
import os
import re
import stat
import subprocess
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

# The reader takes 100 lines.
MAX_IGNORED, MAX_OTHERS, MAX_LINE = 20, 75, 400
GITLINK = "160000"
CACHE_SIGNATURE = "Signature: 8a477f597d28d172789f06886806bc55"
REGENERABLE = re.compile(
    r"node_modules|__pycache__|\.pnpm-store|\.gradle|\.coverage|\.eslintcache"
    r"|.*\.(egg-info|pyc|tsbuildinfo)"
)
# What git and the agents keep in .git for themselves.
BOOKKEEPING = re.compile(
    r"[A-Z_]+|branches|common|config.*|description|filter-repo|gc\..*|hooks|index.*|info|lfs|logs"
    r"|modules|objects|opencode|packed-refs.*|rebase-.*|refs|reftable|rr-cache|sequencer|shallow"
    r"|sharedindex\..*|worktrees|fsmonitor.*|.*\.lock"
)
# A worktree here has ended with its box, or was looked at before its sandbox was destroyed.
TEMPORARY = re.compile(r"/(tmp|var/tmp|workspace)/")
REF_KINDS = {"refs/heads/": "branch", "refs/tags/": "tag", "refs/remotes/": "remote branch"}
# The folders that the clone got a copy of. It was written after their last file.
COPIED = "info/boxbuild-copied-v1"
UNREADABLE = (OSError, subprocess.CalledProcessError)

Finding = tuple[str, str]
# Maps each path to "MODE TYPE ID".
Tree = dict[str, str]


def read(path: str) -> str:
    """Returns the start of a regular file, or nothing."""
    if not os.path.isfile(path):
        return ""
    with open(path, "rb") as file:
        return os.fsdecode(file.read(4096)).strip()


def listing(folder: str) -> list[str]:
    return sorted(os.listdir(folder)) if os.path.isdir(folder) else []


def is_regenerable(entry: os.DirEntry[str]) -> bool:
    if REGENERABLE.fullmatch(entry.name):
        return True
    if not entry.is_dir(follow_symlinks=False):
        return False
    if os.path.isfile(entry.path + "/pyvenv.cfg"):
        # After 'python -m venv .' a project shares the folder.
        return not {".git", "pyproject.toml"} & set(os.listdir(entry.path))
    # cargo tags its target only if it makes that folder itself, and a private one is there already.
    if os.path.isfile(entry.path + "/.rustc_info.json"):
        return True
    return read(entry.path + "/CACHEDIR.TAG").startswith(CACHE_SIGNATURE)


def is_of_file_system(path: str, entry: os.DirEntry[str]) -> bool:
    """A claim is a whole file system, in whose root mkfs has left this."""
    return path == "lost+found" and entry.stat(follow_symlinks=False).st_uid != os.getuid()


def has_newer(path: str, time: int) -> bool:
    info = os.lstat(path)
    if not stat.S_ISDIR(info.st_mode):
        return info.st_ctime_ns > time
    return any(has_newer(f"{path}/{name}", time) for name in os.listdir(path))


class Checkout:
    """A folder with its HEAD and index: the clone, one of its worktrees, or a submodule."""

    def __init__(self, git_dir: str, folder: str, *, shares_objects: bool = True) -> None:
        self.git_dir, self.folder = os.path.abspath(git_dir), folder
        # The snapshot is in a store that only the caller's variables lead to.
        self.env = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith("GIT_") or (shares_objects and "OBJECT_DIRECTOR" in name)
        }
        self.env |= {"GIT_DIR": self.git_dir, "GIT_WORK_TREE": ".", "GIT_OPTIONAL_LOCKS": "0"}

    @functools.cached_property
    def copied(self) -> tuple[tuple[str, ...], int]:
        """Returns the folders in COPIED, each with a slash at its end, and that file's time."""
        path = f"{self.git_dir}/{COPIED}"
        if not os.path.isfile(path):
            return (), 0
        with open(path, "rb") as file:
            folders = os.fsdecode(file.read()).split("\0")[:-1]
        return tuple(folder + "/" for folder in folders), os.stat(path).st_mtime_ns

    def is_as_copied(self, path: str) -> bool:
        """Reports whether a file, or all that a folder has, is as it was copied into the clone."""
        folders, made = self.copied
        return (path + "/").startswith(folders) and not has_newer(f"{self.folder}/{path}", made)

    def git(self, *args: str, feed: str = "", check: bool = True) -> str:
        settings = ["-c", "safe.directory=*", "-c", "core.fsmonitor=false"]
        done = subprocess.run(
            ["git", "--no-replace-objects", *settings, *args],
            cwd=self.folder,
            env=self.env,
            input=os.fsencode(feed),
            capture_output=True,
            check=check,
        )
        return os.fsdecode(done.stdout)

    def records(self, command: str, *args: str) -> list[str]:
        return self.git(command, "-z", *args).split("\0")[:-1]

    def commits(self, names: list[str]) -> list[str]:
        """Returns the commit that each name leads to, or "" for it."""
        asked = "".join(name + "^{commit}\n" for name in names)
        answers = self.git("cat-file", "--batch-check=%(objectname)", feed=asked).split("\n")
        return ["" if " " in answer else answer for answer in answers[:-1]]

    def tree(self, commit: str) -> Tree:
        entries = (record.split("\t", 1) for record in self.records("ls-tree", "-r", commit))
        return {path: about for about, path in entries}

    def differing(self, paths: list[str], tree: Tree) -> list[str]:
        """Returns those of the folder's files whose content the tree does not have there."""
        same: set[str] = set()
        files = []
        for path in filter(tree.__contains__, paths):
            full = os.path.join(self.folder, path)
            if os.path.islink(full):
                id = self.git("hash-object", "--stdin", feed=os.readlink(full)).strip()
                if id == id_in(tree, path):
                    same.add(path)
            elif os.path.isfile(full):
                files.append(path)
        for start in range(0, len(files), 200):
            some = files[start : start + 200]
            ids = self.git("hash-object", "--", *some).split()
            same.update(path for path, id in zip(some, ids, strict=True) if id == id_in(tree, path))
        return [path for path in paths if path not in same]

    def overlooked(self, tree: Tree) -> list[str]:
        """Returns the changed files that git was told not to look at."""
        marked = [
            record[2:]
            for record in self.records("ls-files", "-v")
            if record[0] == "S" or record[0].islower()
        ]
        there = [path for path in marked if os.path.lexists(os.path.join(self.folder, path))]
        files = [path for path in there if not is_gitlink(tree, path)]
        return self.differing([path for path in files if not self.is_as_copied(path)], tree)

    def staged(self, commit: str) -> set[str]:
        """Returns the paths whose staged content the commit does not have."""
        options = "--cached", "--name-only", "--diff-filter=AMT", "--ita-invisible-in-index"
        return set(self.records("diff-index", *options, commit, "--"))

    def survey(self, tree: Tree) -> tuple[list[str], list[str]]:
        """Returns the files that are not in the tree, and the repositories inside the folder."""
        tracked_folders = folders_of(tree)
        files, repositories, pending = [], [], [""]
        while pending:
            folder = pending.pop()
            try:
                # Nearly all are tracked files, which need no further look.
                entries = {
                    entry.name: entry
                    for entry in os.scandir(f"{self.folder}/{folder}")
                    if folder + entry.name not in tree or entry.is_dir(follow_symlinks=False)
                }
                if entries.pop(".git", None) and folder:
                    repositories.append(folder[:-1])
                    if folder not in tracked_folders:
                        continue
                for name, entry in entries.items():
                    path = folder + name
                    if path + "/" not in tracked_folders and is_regenerable(entry):
                        continue
                    if self.is_as_copied(path) or is_of_file_system(path, entry):
                        continue
                    if entry.is_dir(follow_symlinks=False):
                        pending.append(path + "/")
                    elif entry.is_file() or entry.is_symlink():
                        files.append(path)
            except OSError:
                # What cannot be read may be anything.
                files.append(folder)
        return sorted(files), sorted(repositories)

    def has_uncommitted_files(self) -> bool:
        tree = self.tree("HEAD") if self.commits(["HEAD"])[0] else {}
        changed = self.records("status", "--porcelain", "--untracked-files=no")
        return bool(changed or self.overlooked(tree) or any(self.survey(tree)))

    def abandoned(self) -> Iterator[str]:
        """Yields the commits that were made on a detached HEAD, which then moved elsewhere."""
        before, made = "", False
        log = self.git(
            "log", "-g", "--no-show-signature", "--format=%H %gs", "HEAD", "--", check=False
        )
        for line in reversed(log.split("\n")[:-1]):
            commit, _, action = line.partition(" ")
            if made and commit != before and action.startswith(f"checkout: moving from {before} "):
                yield before
            before, made = commit, not action.startswith("checkout: ")

    def unfinished(self, where: str) -> Iterator[Finding]:
        for name, operation in (
            ("rebase-merge", "a rebase"),
            ("rebase-apply", "a rebase or 'git am'"),
        ):
            if os.path.isdir(f"{self.git_dir}/{name}"):
                yield "work", f"{operation} in progress{where}"
        if os.path.exists(self.git_dir + "/MERGE_AUTOSTASH"):
            yield "work", f"the changes that a merge has stashed{where}"


def id_in(tree: Tree, path: str) -> str:
    return tree[path].rpartition(" ")[2]


def is_gitlink(tree: Tree, path: str) -> bool:
    return tree.get(path, "").startswith(GITLINK)


def folders_of(tree: Tree) -> set[str]:
    """Returns the folders that have a file of the tree, each with a slash at its end."""
    folders: set[str] = set()
    for folder in {path[: path.rfind("/") + 1] for path in tree}:
        while folder and folder not in folders:
            folders.add(folder)
            folder = folder[: folder.rfind("/", 0, -1) + 1]
    return folders


def find_worktree(name: str, roots: list[str]) -> tuple[str, str]:
    """Returns where git has a worktree, and where that is now, or "".

    A box may have had the clone at another path, so each ending of git's path is tried.
    """
    recorded = os.path.dirname(read(f".git/worktrees/{name}/gitdir"))
    parts = [part for part in recorded.split("/") if part not in ("", "..")]
    for root in roots:
        for start in range(len(parts)):
            folder = os.path.join(root, *parts[start:])
            if read(folder + "/.git").endswith("/worktrees/" + name):
                return recorded, folder
    return recorded, ""


class Clone(Checkout):
    def __init__(self, seed: str, snapshot: str, known: tuple[str, ...]) -> None:
        super().__init__(".git", ".")
        self.snapshot, self.saved = snapshot, self.tree(snapshot)
        # The clone's git may have pruned these.
        self.seed, self.base, *others = self.commits([seed, *known])
        self.known = list(dict.fromkeys(filter(None, [self.seed, self.base, *others])))
        self.worktrees = {name: find_worktree(name, [""]) for name in listing(".git/worktrees")}
        self.checkouts: list[tuple[Checkout, str]] = [(self, "")] + [
            (Checkout(".git/worktrees/" + name, folder or "."), f" in the worktree {folder or at}")
            for name, (at, folder) in self.worktrees.items()
        ]

    def findings(self) -> Iterator[Finding]:
        parts = {
            "refs": self.history,
            "index": self.index,
            "worktrees": self.worktree_files,
            "folder": self.files,
            ".git folder": self.git_folder,
        }
        # All but one of them mostly wait for git.
        with ThreadPoolExecutor(len(parts)) as pool:
            for found in pool.map(examine, parts, parts.values()):
                yield from found

    def unsaved(self, commits: list[str], *others: str) -> set[str]:
        """Returns what the commits lead to, and neither the snapshot nor a known commit does."""
        asked = [*commits, *("^" + commit for commit in (self.snapshot, *self.known, *others))]
        return set(self.git("rev-list", "--stdin", feed="\n".join(asked) + "\n").split())

    def history(self) -> Iterator[Finding]:
        refs: dict[tuple[str, str], None] = {}
        for checkout, where in self.checkouts:
            for line in checkout.git("for-each-ref", "--format=%(objectname) %(refname)").split(
                "\n"
            )[:-1]:
                id, ref = line.split(" ", 1)
                refs[id, describe_ref(ref)] = None
            if where and (head := read(checkout.git_dir + "/HEAD")) and not head.startswith("ref:"):
                refs[head, "the commits" + where] = None
            yield from checkout.unfinished(where)
        commits = self.commits([id for id, _ in refs])
        tips = list(filter(None, commits))
        unsaved = self.unsaved(tips)
        for commit, (_, words) in zip(commits, refs, strict=True):
            if not commit or commit in unsaved:
                yield commit or "work", words

        abandoned = [commit for checkout, _ in self.checkouts for commit in checkout.abandoned()]
        unsaved = self.unsaved(abandoned, *tips) if abandoned else set()
        for commit in filter(unsaved.__contains__, dict.fromkeys(abandoned)):
            uncopied = "--cherry-pick", "--right-only", "-1", f"{self.snapshot}...{commit}"
            if self.git("rev-list", *uncopied):
                yield commit, f"the commit {commit[:12]}, made on a detached HEAD"

    def index(self) -> Iterator[Finding]:
        for path in self.overlooked(self.saved):
            yield "work", f"the file {path}, which is marked assume-unchanged or skip-worktree"
        staged = self.staged(self.snapshot)
        for commit in filter(None, [*self.commits(["HEAD"]), *self.known]):
            staged = staged and staged & self.staged(commit)
        for path in sorted(staged):
            yield "work", f"the staged version of {path}"

    def worktree_files(self) -> Iterator[Finding]:
        for (checkout, where), (at, folder) in zip(
            self.checkouts[1:], self.worktrees.values(), strict=True
        ):
            if folder:
                changed = checkout.has_uncommitted_files()
            elif at.startswith("/") and not TEMPORARY.match(at):
                yield "work", f"the worktree {at}, outside the clone's folder"
                continue
            else:
                changed = any(checkout.staged(head) for head in checkout.commits(["HEAD"]) if head)
            if changed:
                yield "work", "the uncommitted files" + where

    def files(self) -> Iterator[Finding]:
        files, repositories = self.survey(self.saved)
        worktrees = {folder for _, folder in self.worktrees.values()}
        seeded = self.tree(self.seed) if self.seed and (files or repositories) else {}
        for path in repositories:
            if path not in worktrees and not is_clean_submodule(path, seeded):
                yield "work", f"the repository {path}"
        if not files:
            return
        tracked_folders = folders_of(self.saved)
        # An apply deletes a file that is no longer tracked, even with the edits it began with.
        safe = seeded | (self.tree(self.base) if self.base else {})
        tops = dict.fromkeys(top_of(path, tracked_folders) for path in self.differing(files, safe))
        for top in tops:
            yield (
                "ignored",
                f"the ignored {'folder' if top.endswith('/') else 'file'} {top.rstrip('/')}",
            )

    def git_folder(self) -> Iterator[Finding]:
        worktrees = [folder + "/" for _, folder in self.worktrees.values()]
        for name in listing(".git"):
            path = ".git/" + name
            if not BOOKKEEPING.fullmatch(name) and path + "/" not in worktrees:
                yield "work", f"the {'folder' if os.path.isdir(path) else 'file'} {path}"
        if any(names for _, _, names in os.walk(".git/lfs/objects")):
            yield "work", "the files that Git LFS holds"
        # A submodule's commits stay here when its folder is emptied.
        for folder, below, names in os.walk(".git/modules"):
            if "HEAD" in names and "objects" in below:
                below[:] = ["modules"]
                if has_own_commits(Checkout(folder, ".", shares_objects=False)):
                    yield (
                        "work",
                        f"the commits of the submodule {folder.removeprefix('.git/modules/')}",
                    )


def examine(name: str, part: Callable[[], Iterator[Finding]]) -> list[Finding]:
    found: list[Finding] = []
    try:
        found.extend(part())
    except UNREADABLE:
        # This must not keep the rest of the work from being applied.
        found.append(("work", f"what is in its {name}, which could not be read"))
    return found


def describe_ref(ref: str) -> str:
    for prefix, kind in REF_KINDS.items():
        if ref.startswith(prefix):
            return f"the {kind} {ref.removeprefix(prefix)}"
    return "the stash" if ref == "refs/stash" else "the ref " + ref


def top_of(path: str, tracked_folders: set[str]) -> str:
    """Returns the highest folder above path that has no tracked file, or else path."""
    folders = (path[: slash.end()] for slash in re.finditer("/", path))
    return next((folder for folder in folders if folder not in tracked_folders), path)


def has_own_commits(repository: Checkout) -> bool:
    return bool(repository.git("rev-list", "-1", "--all", "--not", "--remotes"))


def is_clean_submodule(path: str, seeded: Tree) -> bool:
    """Reports whether 'git submodule update' would bring all of it back."""
    if not is_gitlink(seeded, path):
        return False
    submodule = Checkout(path + "/.git", path, shares_objects=False)
    try:
        return not has_own_commits(submodule) and not submodule.has_uncommitted_files()
    except UNREADABLE:
        return False


def say(words: str) -> None:
    sys.stdout.buffer.write(os.fsencode(words[:MAX_LINE].replace("\n", " ") + "\n"))


def report(findings: list[Finding], limit: int, kind_of_rest: str, rest: str) -> None:
    for kind, words in findings[:limit]:
        say(f"{kind} {words}")
    if len(findings) > limit:
        say(f"{kind_of_rest} {len(findings) - limit} {rest}")


def inside(seed: str, snapshot: str, *known: str) -> None:
    found = list(Clone(seed, snapshot, known).findings())
    others = [f for f in found if f[0] != "ignored"]
    if len(others) > MAX_OTHERS:
        # What is surely work comes first, where it is not cut off.
        others.sort(key=lambda f: f[0] != "work")
    report(others, MAX_OTHERS, "work", "more")
    report([f for f in found if f[0] == "ignored"], MAX_IGNORED, "ignored", "more ignored ones")


def outside(volumes: str) -> None:
    roots = [os.path.join(volumes, name) for name in listing(volumes)]
    for name in listing(".git/worktrees"):
        at, folder = find_worktree(name, roots)
        if folder and Checkout(".git/worktrees/" + name, folder).has_uncommitted_files():
            say(f"the uncommitted files in the worktree {at}")


globals()[sys.argv[1]](*sys.argv[2:])
