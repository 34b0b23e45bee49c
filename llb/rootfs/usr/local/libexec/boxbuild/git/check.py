#!/usr/bin/python3 -IS
"""Starts git, unless the command would change a file that is hidden or read-only.

The preloaded library calls it with: git's program, the position of the
subcommand, the mounts, "--", and git's own arguments.
"""

import os
import sys

sys.path.insert(0, os.path.dirname(__file__))

from boxgit import clean
from boxgit.arguments import Arguments, read_text
from boxgit.commands import RULES
from boxgit.repository import CHECKED, Repository, folders_above

MAX_NAMED = 10


def refuse(command: str, repo: Repository, paths: set[str]) -> None:
    listed = [line.split("\t") for line in read_text("/mnt/boxbuild/git/files").split("\n")]
    hidden = {fields[2] for fields in listed if fields[0] == "hidden"}
    folders = {folder for path in hidden for folder in folders_above(path)}
    lines, ways = [f"boxbuild: git {command} was not run, since it would change:"], set()
    for path in sorted(paths)[:MAX_NAMED]:
        places = {f"{repo.top}/{place}" for place in repo.fixed & {path, *folders_above(path)}}
        if places & (hidden | folders):
            state, way = "hidden", 'show the file with "!PATTERN" in [run] hide of boxbuild.toml'
        else:
            state, way = "read-only", "start the box with --writable-git"
        lines.append(f"  {path if path.isprintable() else ascii(path)} ({state} in the box)")
        ways.add(way)
    if len(paths) > MAX_NAMED:
        lines.append(f"  and {len(paths) - MAX_NAMED} more")
    lines.append(f"Run the command on the host, or {' and '.join(sorted(ways))}.")
    print("\n".join(lines), file=sys.stderr)
    sys.exit(128)


def main(program: str, position: str, *rest: str) -> None:
    split, at = rest.index("--"), int(position)
    mounts, argv = list(rest[:split]), list(rest[split + 1 :])
    command, words = argv[at : at + 1], argv[at + 1 :]
    if command == ["stash"] and (not words or words[0].startswith("-")):
        command.append("push")
    elif command[0] not in RULES and words:
        command.append(words.pop(0))

    rule = RULES.get(" ".join(command))
    if rule and words[:1] not in (["-h"], ["--help"]):
        repo = Repository(program, argv[1:at], mounts)
        if repo.fixed:
            args = Arguments(command, words, repo.git)
            if paths := rule(repo, args):
                refuse(" ".join(command), repo, paths)
            if command == ["clean"]:
                end = at + 1 + args.end
                argv[end:end] = clean.exclusions(repo, args)
    os.execve(program, argv, {**os.environ, CHECKED: "1"})


if __name__ == "__main__":
    main(*sys.argv[1:])
