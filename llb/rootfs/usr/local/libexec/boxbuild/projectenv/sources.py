"""One way to install a project for each kind of file that can describe it."""

import json
import re
from collections.abc import Iterable

from projectenv import console, plain
from projectenv.manifest import Manifest, Table, read_toml, requirements_files
from projectenv.uv import UV


def _announce(
    uv: UV, m: Manifest, files: list[str], groups: list[str], extras: list[str], known: bool = True
) -> None:
    if known:
        m.refuse_unknown_names()
    console.heading(f"Installing {m.folder} into {uv.venv.path}")
    rows = [("from", files), ("groups", groups), ("extras", extras)]
    console.table([(label, ", ".join(dict.fromkeys(names))) for label, names in rows if names])


def _flags(flag: str, values: Iterable[str]) -> list[str]:
    return [f"--{flag}={value}" for value in values]


def _indexes(sources: list[Table]) -> list[str]:
    """Adds a project's own indexes. Where hashes decide, any index may serve a version."""
    urls = [source["url"] for source in sources if "url" in source and not source.get("default")]
    defaults = [source["url"] for source in sources if "url" in source and source.get("default")]
    strategy = ["--index-strategy=unsafe-first-match"] if urls else []
    return [*_flags("index", urls), *_flags("default-index", defaults[:1]), *strategy]


def _itself(extras: list[str]) -> str:
    return f"--editable=.[{','.join(extras)}]" if extras else "--editable=."


def uv_lock(uv: UV, m: Manifest, _: str) -> None:
    settings = m.tool("uv")
    offered = [*m.groups, *(["dev"] if "dev-dependencies" in settings else [])]
    groups, extras = m.choose(offered), m.choose(m.extras)
    if not m.names:
        defaults = settings.get("default-groups", [])
        groups += offered if defaults == "all" else defaults
    _announce(uv, m, ["uv.lock"], groups, extras)
    args = ["--no-default-groups", *_flags("group", groups), *_flags("extra", extras)]
    if not uv.has_index:
        uv.sync(args)
        return
    # An override would replace a locked version with a range again.
    plain = [uv.no_project_settings] if "override-dependencies" in settings else []
    options = ["--no-deps", "--no-sources", *plain, *_indexes(settings.get("index", []))]
    uv.install([*options, "--requirements=-"], uv.export(args), locked=True)


def pylock_toml(uv: UV, m: Manifest, python: str) -> None:
    from projectenv import pylock

    lock = read_toml(m.folder / "pylock.toml")
    groups = m.choose(lock.get("dependency-groups", []))
    extras = m.choose(lock.get("extras", []))
    _announce(uv, m, ["pylock.toml"], groups, extras)
    if uv.has_index:
        lines = pylock.requirements(lock, python, extras, groups + lock.get("default-groups", []))
        args = [uv.no_project_settings, "--no-deps", "--requirements=-"]
        uv.install(args, "\n".join(lines), locked=True)
    else:
        defaults = lock.get("default-groups", []) if groups else []
        args = [*_flags("group", groups + defaults), *_flags("extra", extras)]
        uv.install(["--preview-features=pylock", "--requirements=pylock.toml", *args])
    listed = any(p.get("directory", {}).get("path") == "." for p in lock.get("packages", []))
    if m.is_package() and not listed:
        uv.install(["--no-deps", _itself([])], locked=True)


def poetry_project(uv: UV, m: Manifest, python: str) -> None:
    import tempfile

    from projectenv import poetry

    tool, lock = m.tool("poetry"), read_toml(m.folder / "poetry.lock")
    tables, own_extras = poetry.groups(tool), tool.get("extras", {})
    groups, extras = m.choose([*tables, *m.groups]), m.choose([*own_extras, *m.extras])
    if not m.names:
        groups += [
            name for name in tables if not tool.get("group", {}).get(name, {}).get("optional")
        ]
    _announce(uv, m, ["poetry.lock" if lock else "pyproject.toml"], groups, extras)

    optional = {plain(name) for e in extras for name in own_extras.get(e, [])}
    lines = list(m.project.get("dependencies", []))
    lines += [line for extra in extras for line in m.extras.get(extra, [])]
    for table in [tool.get("dependencies", {}), *(tables.get(group, {}) for group in groups)]:
        lines += poetry.requirements(table, python, locked=bool(lock), extra=optional)
    args = _flags("group", [group for group in groups if group in m.groups])
    with tempfile.NamedTemporaryFile("w", prefix="poetry-lock-", suffix=".txt") as pins:
        pins.write("".join(line + "\n" for line in poetry.constraints(lock, python)))
        pins.flush()
        args += [f"--constraints={pins.name}"] if lock else []
        args += ["--requirements=-", *_indexes(tool.get("source", []))]
        uv.install(args, "\n".join(lines), locked=bool(lock))
    if m.is_package():
        uv.install(["--no-deps", _itself([])], locked=True)
    if lock:
        locked = {plain(package["name"]) for package in lock.get("package", [])}
        names = [found[0] for line in lines if (found := re.match(r"\w[\w.-]*", line))]
        if missing := [name for name in names if plain(name) not in locked]:
            console.warning(f"poetry.lock lacks {', '.join(missing)}: run `poetry lock`.")


def _built_extras(uv: UV) -> list[str]:
    """Reads the extras of the installed project, which only its build could tell."""
    for origin in uv.venv.site_packages.glob("*.dist-info/direct_url.json"):
        if json.loads(origin.read_bytes()).get("url") == uv.folder.as_uri():
            metadata = origin.with_name("METADATA").read_text(encoding="utf-8", errors="replace")
            return re.findall(
                r"^Provides-Extra: (\S+)", metadata.partition("\n\n")[0], re.MULTILINE
            )
    return []


def unlocked(uv: UV, m: Manifest, _: str) -> None:
    """Installs the project and its requirements files together, so that the files' pins hold."""
    purposes = requirements_files(m.folder)
    wanted = ["", *m.choose(purposes.values())]
    files = [name for name, purpose in purposes.items() if purpose in wanted]
    package = m.is_package()
    if not (files or package or m.project or m.names):
        files = [name for name in purposes if name.startswith("requirements")]
    groups, extras = m.choose(m.groups), m.choose(m.extras)
    dynamic = package and (not m.project or "optional-dependencies" in m.project.get("dynamic", []))
    own = [name for name in ("pyproject.toml", "setup.py") if (m.folder / name).is_file()]
    own = own if package or m.project or groups else []
    _announce(uv, m, own + files, groups, extras, known=not dynamic)
    if others := [name for name in purposes if name not in files]:
        console.table([("not used", ", ".join(others))])

    args = [*_flags("requirements", files), *_flags("group", groups)]
    if package:
        uv.install([*args, _itself(extras)])
    elif m.project:
        uv.install([*args, "--requirements=pyproject.toml", *_flags("extra", extras)])
    elif args:
        uv.install(args)
    else:
        console.say("  These files name nothing to install.")
    if dynamic:
        extras = m.choose(_built_extras(uv))
        m.refuse_unknown_names()
        if extras:
            console.table([("extras", ", ".join(extras))])
            uv.install([*args, _itself(extras)])
