"""A venv of links that shows one devtool and what it needs, and no other package.

With the whole toolchain on the import path, tests would pass thanks to a library
that the project never declared.
"""

import os
from pathlib import Path

from projectenv import plain
from projectenv.venvs import PYTHON, TOOLCHAIN, Venv


def _needed(tool: str) -> set[str]:
    """Names the tool, its plugins and all that they need, as the lock has it."""
    lines = map(str.split, (TOOLCHAIN.path / "needs.txt").read_text().splitlines())
    needs = {name: others for name, *others in lines}
    todo = [name for name in needs if name.partition("-")[0] == tool]
    for name in todo:
        todo += [other for other in needs[name] if other not in todo]
    return set(todo)


def _fill(view: Venv, tool: str) -> None:
    view.site_packages.mkdir(parents=True, exist_ok=True)
    view.python.parent.mkdir(exist_ok=True)
    links = {view.python: PYTHON}
    needed = _needed(tool)
    for info in TOOLCHAIN.site_packages.glob("*.dist-info"):
        if plain(info.name.partition("-")[0]) in needed:
            files = (info / "RECORD").read_text(encoding="utf-8").splitlines()
            for top in {line.partition(",")[0].partition("/")[0] for line in files} - {".."}:
                links[view.site_packages / top] = info.with_name(top)
    for link, target in links.items():
        try:
            link.symlink_to(target)
        except FileExistsError:
            continue  # another start is doing the same
    # coverage follows the links, and would measure the tool unless a folder above the
    # real files is on the path. Nothing can be imported from this one.
    with (view.site_packages / "toolchain.pth").open("a") as paths:
        paths.write(f"{TOOLCHAIN.path / 'lib'}\n")
    # Last, and in one step: it marks the view as whole. What `python` can import stays in reach.
    draft = view.path / f"pyvenv.{os.getpid()}"
    draft.write_text(f"home = {PYTHON.parent}\ninclude-system-site-packages = true\n")
    draft.replace(view.path / "pyvenv.cfg")


def of(tool: str) -> Venv:
    """Returns the tool's view, which is made once in each box."""
    view = Venv(Path(f"/tmp/.devtools-{os.getuid()}/{tool}"))
    if not view.exists():
        _fill(view, tool)
    return view
