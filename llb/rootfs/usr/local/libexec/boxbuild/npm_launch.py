"""Usage: npm_launch.py NAME [ARG...]

Starts npm or npx with the host's registry, unless the project has its own, and
keeps that address out of the project's lock. npm would write it into each new
"resolved", with any token in its path. A package without that field comes from
whichever registry the next user has.
"""

import os
import re
import shutil
import sys
from pathlib import Path
from urllib.parse import urlsplit

from projectenv import child

LAUNCHERS = str(Path(__file__).with_name("npm"))
# These run the project's own programs, which may last. An npm that they start comes here too.
RUNNERS = ("run", "run-script", "start", "test", "t", "exec", "x")


def read(file: Path) -> bytes:
    return file.read_bytes() if os.path.isfile(file) else b""


def roots(args: list[str]) -> list[Path]:
    """Lists the folders that may be the project's or its workspace's, the nearest first."""
    start = Path.cwd()
    for arg, following in zip(args, [*args[1:], ""], strict=False):
        if (name := arg.partition("="))[0] in ("--prefix", "-C"):
            start = Path(name[2] or following).absolute()
    return [start, *(folder for folder in start.parents if (folder / "package.json").is_file())]


def main(name: str, args: list[str]) -> int:
    env = dict(os.environ)
    path = os.pathsep.join(folder for folder in os.get_exec_path() if folder != LAUNCHERS)
    if (program := shutil.which(name, path=path)) is None:
        print(f"{name}: not found", file=sys.stderr)
        return 127
    registry, folders = env.get("BOXBUILD_NPM_REGISTRY", ""), roots(args)
    # Any other value is the user's own choice.
    if not registry or env.get("NPM_CONFIG_REGISTRY") != registry:
        child.become([program, *args], env)
    if any(re.search(rb"(?m)^\s*registry\s*=", read(folder / ".npmrc")) for folder in folders):
        del env["NPM_CONFIG_REGISTRY"]
        child.become([program, *args], env)
    if name == "npx" or args[:1] and args[0] in RUNNERS:
        child.become([program, *args], env)

    # A registry names its files itself, and not always below the address that it was asked at.
    host = re.escape(urlsplit(registry).netloc.rpartition("@")[2].encode())
    field = rb'"resolved": *"https?://(?:[^/"@]*@)?' + host + rb'/[^"]*/-/[^"]*"'
    names = ("package-lock.json", "npm-shrinkwrap.json")
    # A lock that has such addresses already is of a team that wants them.
    locks = [f / n for f in folders for n in names if not re.search(field, read(f / n))]
    code = child.run([program, *args], env)
    for lock in locks:
        text, count = re.subn(rb",\s*" + field + rb"|" + field + rb",?\s*", b"", read(lock))
        if count:
            lock.write_bytes(text)
    return code


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], sys.argv[2:]))
