"""For each subcommand, the hidden and read-only paths that it would write, move or delete.

In doubt a rule names too much, which costs a refusal. What it misses is left
to the library, which can only make the command fail afterwards.
"""

import os
import re
from collections.abc import Callable

from . import clean
from .arguments import Arguments, read_text
from .repository import Repository

Rule = Callable[[Repository, Arguments], set[str]]


def _branch(repo: Repository, name: str) -> list[str]:
    """A name that is no commit may be that of a remote's branch."""
    if commit := repo.resolve(name):
        return [commit]
    return repo.git("for-each-ref", "--format=%(objectname)", f"refs/remotes/*/{name}").split()


def _move_to(repo: Repository, args: Arguments, commits: list[str]) -> set[str]:
    if args.has("-f", "--force", "--discard-changes"):
        return {path for commit in commits for path in repo.forced_to(commit)}
    return {path for commit in commits for path in repo.between(repo.head, commit)}


def switch(repo: Repository, args: Arguments) -> set[str]:
    if args.has("--orphan"):
        return _move_to(repo, args, [repo.empty])
    return _move_to(repo, args, _branch(repo, [*args.all_operands(), "HEAD"][0]))


def checkout(repo: Repository, args: Arguments) -> set[str]:
    # For --patch git starts 'git apply', which is checked in its turn.
    if args.has("-p", "--patch"):
        return set()
    first = [*args.operands, "HEAD"][0]
    paths = args.pathspec(skip=min(len(args.operands), 1))
    if not paths and (commits := _branch(repo, first)):
        return _move_to(repo, args, commits)
    if args.operands and (tree := repo.resolve(first, "tree")):
        overlay = [] if args.has("--no-overlay") else ["--diff-filter=d"]
        return repo.forced_to(tree, paths, *overlay)
    return repo.edited(args.pathspec())


def restore(repo: Repository, args: Arguments) -> set[str]:
    staged = args.has("-S", "--staged")
    if args.has("-p", "--patch") or (staged and not args.has("-W", "--worktree")):
        return set()
    if source := args.last("-s", "--source") or ("HEAD" if staged else ""):
        overlay = ["--diff-filter=d"] if args.has("--overlay") else []
        return repo.forced_to(repo.resolve(source, "tree"), args.pathspec(), *overlay)
    return repo.edited(args.pathspec())


def reset(repo: Repository, args: Arguments) -> set[str]:
    if not args.has("--hard", "--merge", "--keep"):
        return set()
    target = repo.resolve(args.operands[0]) if args.operands else repo.head
    return repo.between(repo.head, target) if args.has("--keep") else repo.forced_to(target)


def read_tree(repo: Repository, args: Arguments) -> set[str]:
    if not args.has("-u") or args.has("-n", "--dry-run", "--prefix"):
        return set()
    trees = [repo.resolve(name, "tree") for name in args.all_operands()] or [repo.empty]
    # With more than one tree, the first is what the others have changed.
    return repo.between(trees[0], trees[-1]) if trees[1:] else repo.forced_to(trees[0])


def _fetched(repo: Repository) -> list[str]:
    return re.findall(r"(?m)^(\w+)\t\t", read_text(repo.git_dir + "/FETCH_HEAD"))


def merge(repo: Repository, args: Arguments) -> set[str]:
    if args.has("--abort"):
        return repo.forced_to(repo.head)
    if args.has("--continue", "--quit") or args.last("-s", "--strategy") == "ours":
        return set()
    found = set()
    if args.has("--autostash") or repo.git("config", "--bool", "merge.autoStash") == "true\n":
        found = repo.forced_to(repo.head)
    names = args.all_operands() or ["@{upstream}"]
    for theirs in filter(
        None, map(repo.resolve, _fetched(repo) if names == ["FETCH_HEAD"] else names)
    ):
        bases = repo.merge_base("--all", repo.head, theirs).split()
        found |= (
            repo.merged([(b, theirs) for b in bases]) if bases else repo.between(repo.empty, theirs)
        )
    return found


def pull(repo: Repository, args: Arguments) -> set[str]:
    """It starts 'git merge' or 'git rebase', except on a branch with no commit."""
    if repo.resolve("HEAD") or args.has("--dry-run"):
        return set()
    depth = [f"--depth={value}" for value in args.values("--depth")]
    repo.git("fetch", *depth, "--", *args.all_operands())
    return {path for commit in _fetched(repo) for path in repo.between(repo.empty, commit)}


def _picked(repo: Repository, args: Arguments, commits: list[str], *, undo: bool) -> set[str]:
    mainline = args.last("-m", "--mainline")
    parent = int(mainline) if mainline.isdecimal() else 1
    steps = repo.steps("--no-walk=unsorted", *commits, parent=parent) if commits else []
    if not undo:
        return repo.merged(steps)
    roots = {path for old, new in steps if not old for path in repo.between(new, repo.empty)}
    return roots | repo.merged([(new, old) for old, new in steps if old])


def _to_do(file: str) -> list[str]:
    return re.findall(r"(?m)^[a-z]+ (?:-[cC] )?([0-9a-f]{4,})\b", read_text(file))


def _sequence(repo: Repository, args: Arguments, *, undo: bool) -> set[str]:
    """For --abort and --skip git starts 'git reset'."""
    commits = ["@{-1}" if name == "-" else name for name in args.all_operands()]
    if args.has("--continue", "--skip"):
        commits = _to_do(repo.git_dir + "/sequencer/todo")[1:]
    return _picked(repo, args, commits, undo=undo)


def _resumed_rebase(repo: Repository, args: Arguments) -> set[str]:
    if args.has("--abort"):
        heads = (read_text(f"{repo.git_dir}/rebase-{way}/orig-head") for way in ("merge", "apply"))
        return repo.forced_to("".join(heads).strip())
    found = repo.forced_to(repo.head) if args.has("--skip") else set()
    commits = _to_do(repo.git_dir + "/rebase-merge/git-rebase-todo")
    return found | _picked(repo, args, commits, undo=False)


def rebase(repo: Repository, args: Arguments) -> set[str]:
    if args.has("--abort", "--continue", "--skip"):
        return _resumed_rebase(repo, args)
    if args.has("--quit", "--edit-todo", "--show-current-patch"):
        return set()
    names = args.all_operands()
    upstream = "" if args.has("--root") else repo.resolve(names.pop(0) if names else "@{upstream}")
    tip = repo.resolve(names[0]) if names else repo.head
    if not tip or not (upstream or args.has("--root")):
        return set()
    onto = repo.resolve(args.last("--onto")) if args.has("--onto") else upstream or repo.empty
    if args.has("--keep-base"):
        onto = repo.merge_base(upstream, tip)
    span = f"{upstream}..{tip}" if upstream else tip

    # An autostash takes the local changes away for a while.
    found = repo.forced_to(repo.head) | repo.between(repo.head, tip)
    replayed = repo.between(repo.head, onto) | repo.merged(repo.steps("--no-merges", span))
    plain = {"-q", "--quiet", "-v", "--verbose", "--onto", "--autostash", "--no-autostash"}
    up_to_date = (
        replayed
        and plain.issuperset(name for name, _ in args.options)
        and onto == repo.merge_base(upstream, tip)
        and not repo.steps("--merges", span)
    )
    return found if up_to_date else found | replayed


def stash_push(repo: Repository, args: Arguments) -> set[str]:
    """The library keeps untracked files that are hidden or read-only out of a stash."""
    return repo.forced_to(repo.head, args.pathspec())


def _unstashed(repo: Repository, names: list[str], *, branch: bool) -> set[str]:
    name = [*names, "0"][0]
    stash = repo.resolve(f"stash@{{{name}}}" if name.isdecimal() else name)
    if not stash:
        return set()
    base = repo.resolve(stash + "^")
    found = repo.merged([(base, stash)]) | repo.between(repo.empty, repo.resolve(stash + "^3"))
    return found | (repo.between(repo.head, base) if branch else set())


def stash_apply(repo: Repository, args: Arguments) -> set[str]:
    return _unstashed(repo, args.all_operands(), branch=False)


def _listed(repo: Repository, pathspec: list[str]) -> set[str]:
    return repo.among(repo.git("ls-files", "-z", "--full-name", "--", *pathspec).split("\0"))


def rm(repo: Repository, args: Arguments) -> set[str]:
    if args.has("--cached", "-n", "--dry-run") or not args.pathspec():
        return set()
    return _listed(repo, args.pathspec())


def _from_top(repo: Repository, name: str) -> str:
    return os.path.relpath(os.path.join(repo.top, repo.prefix, name), repo.top)


def _mounts_in(repo: Repository, folder: str) -> set[str]:
    return {path for path in repo.mounts if f"{path}/".startswith(f"{folder}/")}


def mv(repo: Repository, args: Arguments) -> set[str]:
    paths = [_from_top(repo, name) for name in args.all_operands()]
    if args.has("-n", "--dry-run") or not paths[1:]:
        return set()
    *sources, target = paths
    targets = [target]
    if os.path.isdir(os.path.join(repo.top, target)):
        targets = [os.path.normpath(f"{target}/{os.path.basename(path)}") for path in sources]
    found = set(filter(repo.is_fixed, sources + targets))
    for source, new in zip(sources, targets, strict=False):
        inside = _mounts_in(repo, source)
        # A cover moves with its folder, unless that is a mount too or must be copied
        # to another. Git would not know a tracked file there for a hidden one.
        if source in inside or repo.mount_of(source) != repo.mount_of(new):
            found |= (inside & repo.fixed) or inside
        found |= {path for path in repo.tracked if path.startswith(source + "/")}
    return found


def worktree_remove(repo: Repository, args: Arguments) -> set[str]:
    return {
        path for name in args.all_operands()[:1] for path in _mounts_in(repo, _from_top(repo, name))
    } & repo.fixed


def submodule_deinit(repo: Repository, args: Arguments) -> set[str]:
    return {path for path in _listed(repo, args.pathspec()) if path not in repo.tracked}


def _patches(name: str) -> Rule:
    def rule(repo: Repository, args: Arguments) -> set[str]:
        # Its imports would slow every other command.
        from . import patches  # noqa: PLC0415

        return patches.am(repo, args) if name == "am" else patches.apply(repo, args)

    return rule


RULES: dict[str, Rule] = {
    "am": _patches("am"),
    "apply": _patches("apply"),
    "checkout": checkout,
    "cherry-pick": lambda repo, args: _sequence(repo, args, undo=False),
    "clean": clean.repositories,
    "merge": merge,
    "mv": mv,
    "pull": pull,
    "read-tree": read_tree,
    "rebase": rebase,
    "reset": reset,
    "restore": restore,
    "revert": lambda repo, args: _sequence(repo, args, undo=True),
    "rm": rm,
    "sparse-checkout init": lambda repo, _: set(repo.tracked),
    "sparse-checkout reapply": lambda repo, _: set(repo.tracked),
    "sparse-checkout set": lambda repo, _: set(repo.tracked),
    "stash apply": stash_apply,
    "stash branch": lambda repo, args: _unstashed(repo, args.all_operands()[1:], branch=True),
    "stash pop": stash_apply,
    "stash push": stash_push,
    "stash save": lambda repo, _: repo.forced_to(repo.head),
    "submodule--helper deinit": submodule_deinit,
    "switch": switch,
    "worktree move": worktree_remove,
    "worktree remove": worktree_remove,
}
