"""Usage: uv_launch.py PROGRAM... -- [ARG...]

Starts uv or uvx with pip's indexes, in a way that keeps them out of the
project's files. uv writes each index that it uses into uv.lock, with any token
in its path. So a command that may write a lock gets pip's index only as a proxy
for PyPI, unless the project names that index already.
"""

import json
import os
import re
import sys
from pathlib import Path
from typing import NoReturn
from urllib.parse import urlsplit

from projectenv import SetupError, child, indexes
from projectenv.indexes import Indexes

# These write no lock.
INSTALLERS = ("pip", "tool", "venv", "build")
# These may write one. No other command uses an index.
LOCKERS = ("run", "add", "remove", "sync", "lock", "export", "tree", "version", "check", "audit")
# Of the options that may come before the command, those that take a value.
VALUED = {
    "--allow-insecure-host",
    "--cache-dir",
    "--color",
    "--config-file",
    "--directory",
    "--preview-features",
    "--project",
    "--python-preference",
    "--trusted-host",
}

NOT_USED = """\
boxbuild: uv did not get pip's index, because it would write that address into uv.lock.
  To install the project through it: setup.sh project
  To lock against it: name it in pyproject.toml, under [[tool.uv.index]]"""
ONLY_A_MIRROR = """\
boxbuild: uv got pip's index only as a mirror of PyPI, to keep its address out of uv.lock.
  For a package that PyPI lacks, name its index in pyproject.toml, under [[tool.uv.index]]"""


def command_of(args: list[str]) -> str:
    pairs = zip(["", *args], args, strict=False)
    return next((a for before, a in pairs if not a.startswith("-") and before not in VALUED), "")


def option(args: list[str], name: str) -> str:
    for arg, following in zip(args, [*args[1:], ""], strict=False):
        if arg == name or arg.startswith(name + "="):
            return arg.partition("=")[2] or following
    return ""


def read(file: Path) -> str:
    try:
        return file.read_text(encoding="utf-8", errors="replace") if file.is_file() else ""
    except OSError:
        return ""


def user_settings(env: dict[str, str]) -> Path:
    return Path(env.get("XDG_CONFIG_HOME") or Path.home() / ".config", "uv/uv.toml")


def without_login(address: str) -> str:
    parts = urlsplit(address)
    return parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl().rstrip("/")


class Project:
    """What the files and the arguments of a command say about indexes."""

    def __init__(self, args: list[str], env: dict[str, str]) -> None:
        here = Path(option(args, "--directory") or env.get("UV_WORKING_DIR", "")).absolute()
        start = (here / (option(args, "--project") or env.get("UV_PROJECT", ""))).resolve()
        folders = [start, *start.parents]
        scripts = [here / arg.removeprefix("--script=") for arg in args if arg.endswith(".py")]
        files = [folder / name for folder in folders for name in ("pyproject.toml", "uv.toml")]
        files += [here / (option(args, "--config-file") or env.get("UV_CONFIG_FILE", ""))]
        files += [user_settings(env)]
        inline = [text for script in scripts if "# /// script" in (text := read(script))]
        given = [*args, env.get("UV_INDEX", ""), env.get("UV_EXTRA_INDEX_URL", "")]
        self.settings = "\n".join([*map(read, files), *inline, *given])

        script_locks = [Path(f"{script}.lock") for script in scripts]
        locks = [*script_locks, *(folder / "uv.lock" for folder in folders)]
        lock = next(filter(None, map(read, locks)), "")
        self.locked = {without_login(a) for a in set(re.findall(r'registry = "([^"]+)"', lock))}

        roots = [folder for folder in folders if os.path.isfile(folder / "pyproject.toml")]
        in_project = bool(roots) and "--no-project" not in args
        self.may_be_locked = in_project or any(map(os.path.isfile, script_locks))
        self.has_venv = any(os.path.isfile(root / ".venv/pyvenv.cfg") for root in roots)

    def names(self, address: str) -> bool:
        place = without_login(address).partition("://")[2] or address
        return bool(re.search(re.escape(place) + r"""/?(["'\s]|$)""", self.settings))


def entries(addresses: list[str]) -> str:
    """Declares indexes that no package comes from unasked. uv takes their logins."""
    tables = [
        f'{{ name = "boxbuild-{i}", url = {json.dumps(address)}, explicit = true }}'
        for i, address in enumerate(addresses)
    ]
    return f"index = [{', '.join(tables)}]\n" if tables else ""


def for_a_lock(pip: Indexes, project: Project, env: dict[str, str], offline: bool) -> str:
    """Sets env for a command that may write a lock, and returns what to say if it fails."""
    every = list(filter(None, [pip.default, *pip.extra]))
    named = [address for address in every if project.names(address)]
    # A lock made with a machine's settings has indexes that the project's settings lack.
    implied = {address for address in project.locked if not project.names(address)}
    extra = [address for address in pip.extra if without_login(address) in implied]
    default = without_login(pip.default)
    if default in implied and implied <= set(map(without_login, every)):
        indexes.configure(env, Indexes(pip.default, extra).settings() + entries(named))
        return ""

    advice = "" if pip.default in named else NOT_USED
    # uv refuses a proxy that is an ordinary index too, or a second one for PyPI.
    taken = default in project.locked or "proxy-index]" in project.settings
    if pip.default and advice and not taken:
        from projectenv import mirror

        route = mirror.route(pip.default, env, offline=offline)
        if route and route.pypi.rstrip("/") == default:
            advice = ""
        elif route and route.files:
            # An older uv ignores these variables, and would refuse the keys in a file.
            prefix = f"UV_PROXY_INDEX_{indexes.PROXY.upper()}_"
            env["UV_PROXY_INDEX"] = f"{indexes.PROXY}={pip.default}"
            env[prefix + "PROXY_FOR"], env[prefix + "ARTIFACT_BASE_URL"] = route
            features = [*env.get("UV_PREVIEW_FEATURES", "").split(","), "proxy-index"]
            env["UV_PREVIEW_FEATURES"] = ",".join(dict.fromkeys(filter(None, features)))
            # uv must know the index that a proxy stands for, even if another is the default.
            named.append(route.pypi)
            advice = ONLY_A_MIRROR
    indexes.configure(env, Indexes("", extra).settings() + entries(named))
    return advice


def launch_locker(argv: list[str], command: str, advice: str, env: dict[str, str]) -> NoReturn:
    # The exit code of `uv run` is its command's, and says nothing of the index.
    if command == "run" or not advice:
        child.become(argv, env)
    code = child.run(argv, env)
    if code in (1, 2):
        print(advice, file=sys.stderr)
    sys.exit(code)


def main(program: list[str], args: list[str]) -> NoReturn:
    env, pip = indexes.plain_environment(), indexes.of_pip()
    command = "tool" if program[-1].endswith("/uvx") else command_of(args)
    if not any(pip) or command not in INSTALLERS + LOCKERS or indexes.uv_has_its_own(env):
        child.become(program + args, env)

    writes_pylock = command == "pip" and "compile" in args and any("pylock" in a for a in args)
    if command in LOCKERS or writes_pylock:
        project = Project(args, env)
        if command != "run" or project.may_be_locked:
            offline = "--offline" in args or env.get("BOXBUILD_NETWORK") == "none"
            advice = for_a_lock(pip, project, env, offline)
            if command == "run" and advice == NOT_USED and not project.has_venv:
                print(advice, file=sys.stderr)
            launch_locker(program + args, command, advice, env)

    chosen = option(args, "--config-file") or env.get("UV_CONFIG_FILE") or read(user_settings(env))
    if command == "tool" and not chosen:
        # A tool may run a uv of its own on the project, which must not inherit the indexes.
        args = [f"--config-file={indexes.configure(dict(env), pip.settings())}", *args]
    else:
        indexes.configure(env, pip.settings())
    child.become(program + args, env)


if __name__ == "__main__":
    try:
        end = sys.argv.index("--")
        main(sys.argv[1:end], sys.argv[end + 1 :])
    except SetupError as error:
        sys.exit(f"uv: {error}")
