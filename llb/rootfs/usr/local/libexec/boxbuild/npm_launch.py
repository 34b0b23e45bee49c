"""Usage: npm_launch.py NAME [ARG...]

Starts npm or npx, and keeps the addresses of the host's registries out of the
project's lock. npm would write one into each new "resolved", with any token in
its path. A package without that field comes from whichever registry the next
user has.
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
    registries, folders = env.get("BOXBUILD_NPM_REGISTRY", "").split(), roots(args)
    settings = b"\n".join(read(folder / ".npmrc") for folder in folders)
    chosen = env.get("NPM_CONFIG_REGISTRY", "")
    # An exported box has the host's registry in that variable, which would win over the project's.
    if chosen in registries:
        chosen = ""
        if re.search(rb"(?m)^\s*registry\s*=", settings):
            del env["NPM_CONFIG_REGISTRY"]
    # A server that the project or the user names is theirs to record.
    named = settings + os.fsencode(chosen)
    servers = [urlsplit(registry).netloc.rpartition("@")[2].encode() for registry in registries]
    hosts = b"|".join(re.escape(server) for server in servers if server not in named)
    if not hosts or name == "npx" or args[:1] and args[0] in RUNNERS:
        child.become([program, *args], env)

    # A registry names its files itself, and not always below the address that it was asked at.
    field = rb'"resolved": *"https?://(?:[^/"@]*@)?(?:' + hosts + rb')/[^"]*/-/[^"]*"'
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
