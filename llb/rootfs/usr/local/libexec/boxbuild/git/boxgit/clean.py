"""Makes 'git clean' spare what the box cannot remove."""

import os
import re

from .arguments import Arguments
from .repository import Repository, folders_above


def _pattern(path: str) -> str:
    return "/" + re.sub(r"([\\*?\[ ])", r"\\\1", path)


def exclusions(repo: Repository, args: Arguments) -> list[str]:
    fixed = sorted(path for path in repo.fixed if not path.endswith("/.git"))
    if not args.has("-X"):
        return [f"--exclude={_pattern(path)}" for path in fixed]
    # Only ignored files go, so these must cease to be ignored. Git does not look
    # into an ignored folder, so what else is in it is ignored one by one.
    above = sorted({folder for path in fixed for folder in folders_above(path)})
    names = os.fsencode("".join(f"./{folder}\0" for folder in above))
    ignored = repo.git_at_top("check-ignore", "--no-index", "-z", "--stdin", stdin=names)
    patterns = []
    for folder in ignored.split("\0")[:-1]:
        patterns += ["!" + _pattern(folder[2:]), _pattern(folder[2:]) + "/*"]
    for path in fixed:
        patterns += ["!" + _pattern(path), "!" + _pattern(path) + "/**"]
    return [f"--exclude={pattern}" for pattern in patterns]


def repositories(repo: Repository, args: Arguments) -> set[str]:
    """With two -f it removes other repositories, which no pattern spares in part."""
    if len(args.values("-f", "--force")) < 2 or args.has("-n", "--dry-run"):  # noqa: PLR2004
        return set()
    which = [f"--exclude={pattern}" for pattern in args.values("-e", "--exclude")]
    if not args.has("-x"):
        which += ["--exclude-standard", *(["--ignored"] if args.has("-X") else [])]
    listing = repo.git("ls-files", "-oz", "--full-name", *which, "--", *args.pathspec())
    return {path + ".git" for path in listing.split("\0") if path.endswith("/")} & repo.fixed
