"""setup.sh project."""

import os
import re
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from projectenv import SetupError, console, manifest, prepare, sources, stacks
from projectenv.manifest import Manifest
from projectenv.uv import UV
from projectenv.venvs import CHOSEN, PYTHON, VERSION, Venv

# project-path.sh looks for this link.
ACTIVE = ".active"


def _full_version() -> str:
    if not CHOSEN:
        return ".".join(map(str, sys.version_info[:3]))
    return subprocess.check_output([PYTHON, "-V"], text=True).split()[1]


def _fits(specifier: str, version: str) -> bool:
    # Nearly every project has this form, which is not worth a slow import.
    if oldest := re.fullmatch(r">= *3\.(\d+)", specifier):
        return int(version.split(".")[1]) >= int(oldest[1])
    from packaging.specifiers import SpecifierSet

    return SpecifierSet(specifier).contains(version)


def _check_python(m: Manifest, python: str) -> None:
    fits: Callable[[str, str], bool] = _fits
    wanted = m.project.get("requires-python")
    if not wanted and (wanted := m.tool("poetry").get("dependencies", {}).get("python")):
        from projectenv.poetry import allows as fits
    if not wanted or fits(wanted, python):
        return
    minors = [f"3.{minor}" for minor in range(14, 8, -1)]
    usable = [v for v in minors if any(fits(wanted, f"{v}.{patch}") for patch in range(30))]
    fix = "boxbuild offers 3.9 to 3.14."
    if usable:
        fix = f"On the host, choose another: boxbuild add conda:python={usable[0]}"
    raise SetupError(f"the project needs Python {wanted}, and this box has {python}. {fix}")


def _source(m: Manifest) -> Callable[[UV, Manifest, str], None]:
    if m.data and (m.folder / "uv.lock").is_file():
        return sources.uv_lock
    if (m.folder / "pylock.toml").is_file():
        return sources.pylock_toml
    if m.tool("poetry") or (m.data and (m.folder / "poetry.lock").is_file()):
        return sources.poetry_project
    return sources.unlocked


def _give_pip(uv: UV) -> None:
    """Installs the pip that comes with the Python, as `python -m venv` would."""
    if (uv.venv.site_packages / "pip").is_dir():
        return
    bundled = PYTHON.parents[1] / f"lib/python{VERSION}/ensurepip/_bundled"
    wheels = (bundled if CHOSEN else Path("/usr/share/python-wheels")).glob("pip-*.whl")
    uv.install(["--quiet", "--no-config", "--no-index", *map(str, wheels)])


def install(venv: Venv, names: list[str], every: dict[str, stacks.Stack]) -> None:
    python = _full_version()
    try:
        m = Manifest(manifest.find(Path.cwd(), Path("/workspace")), names)
        _check_python(m, python)
        uv = UV(m.folder, venv)
        with prepare.locked(venv) as known:
            prepare.repair(venv, known, stacks.all_pins(every))
            prepare.create(venv, known, uv.venv_command())
            _source(m)(uv, m, python)
            _give_pip(uv)
            if not os.path.lexists(venv.path / ACTIVE):
                (venv.path / ACTIVE).symlink_to("bin")
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        # The tables are the user's, and any value in them may have the wrong shape.
        raise SetupError(
            f"pyproject.toml or the lock has a value that is missing or malformed ({error!r}); "
            "check it with the tool that wrote it"
        ) from None
    if unmet := uv.unmet():
        console.warning(f"{unmet}\nIf the project has a lock, it may be out of date.")
    console.success(f"The project is installed, for Python {python}.")
    if {str(venv.path / ACTIVE), str(venv.path / "bin")}.isdisjoint(os.get_exec_path()):
        console.say(f"To have its python in PATH, start the box with -e VENV_DIR={venv.path}")
    else:
        console.say("python, pip and its scripts are now the venv's.")
