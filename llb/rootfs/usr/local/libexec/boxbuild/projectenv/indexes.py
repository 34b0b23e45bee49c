"""Tells uv of pip's indexes, since it reads none of pip's settings.

They go into a system-wide uv.toml. A project's own settings win over that, as
they would not over a variable, and `uv add` does not copy it to pyproject.toml.
"""

import configparser
import hashlib
import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from projectenv import SetupError

FOLDER = "/tmp/.boxbuild-uv"
PROXY = "boxbuild"
"""The name of the proxy index that uv_launch.py sets."""

_OWN_CHOICE = ("UV_DEFAULT_INDEX", "UV_INDEX_URL", "UV_PROXY_INDEX")


class Indexes(NamedTuple):
    default: str
    extra: Sequence[str]

    def settings(self) -> str:
        """Returns them as keys of uv.toml. A string of JSON is one of TOML."""
        keys = {"index-url": self.default, "extra-index-url": list(self.extra)}
        return "".join(f"{key} = {json.dumps(value)}\n" for key, value in keys.items() if value)


def of_pip() -> Indexes:
    """Reads the variables that the host gave, and a pip.conf that a team put in the image."""
    config = configparser.ConfigParser(interpolation=None, strict=False)
    try:
        config.read(["/etc/pip.conf", os.environ.get("PIP_CONFIG_FILE", "")], encoding="utf-8-sig")
    except (configparser.Error, UnicodeError) as error:
        raise SetupError(f"cannot read pip's settings: {error}") from None

    def get(variable: str, key: str) -> str:
        found = (config.get(part, key, fallback="") for part in ("install", "global"))
        return os.environ.get(variable) or next(filter(None, found), "")

    extra = get("PIP_EXTRA_INDEX_URL", "extra-index-url").split()
    return Indexes(get("PIP_INDEX_URL", "index-url"), extra)


def plain_environment() -> dict[str, str]:
    """Returns the environment without what was set for a uv that started this process."""
    env = dict(os.environ)
    folders = env.pop("XDG_CONFIG_DIRS", "").split(":")
    if others := [folder for folder in folders if folder and not folder.startswith(FOLDER)]:
        env["XDG_CONFIG_DIRS"] = ":".join(others)
    if env.get("UV_PROXY_INDEX", "").startswith(PROXY + "="):
        del env["UV_PROXY_INDEX"]
    return env


def _system_folders(env: dict[str, str]) -> str:
    return env.get("XDG_CONFIG_DIRS", "/etc/xdg")


def _system_settings(env: dict[str, str]) -> str:
    for folder in (*_system_folders(env).split(":"), "/etc"):
        if (file := Path(folder, "uv/uv.toml")).is_file():
            return file.read_text(encoding="utf-8-sig", errors="replace")
    return ""


def uv_has_its_own(env: dict[str, str]) -> bool:
    """Says whether the user or the team has given uv itself an index, which stays the only one."""
    if any(env.get(name) for name in _OWN_CHOICE):
        return True
    if not (text := _system_settings(env)):
        return False
    import tomllib

    try:
        keys = tomllib.loads(text).keys()
    except tomllib.TOMLDecodeError:
        return True  # uv will say what is wrong with it.
    return not keys.isdisjoint({"index", "index-url", "extra-index-url", "proxy-index"})


def write(file: Path, text: str) -> None:
    """Replaces a file at once, since another uv may be reading it."""
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    draft = file.with_name(f"{file.name}.{os.getpid()}")
    draft.write_text(text, encoding="utf-8")
    draft.replace(file)


def configure(env: dict[str, str], settings: str) -> Path:
    """Adds top-level keys to the system-wide settings of a uv with env, and returns their file."""
    # uv reads only the first system-wide file that it finds.
    text = settings + _system_settings(env)
    folder = Path(FOLDER, hashlib.sha256(text.encode()).hexdigest()[:16])
    write(file := folder / "uv/uv.toml", text)
    env["XDG_CONFIG_DIRS"] = f"{folder}:{_system_folders(env)}"
    return file
