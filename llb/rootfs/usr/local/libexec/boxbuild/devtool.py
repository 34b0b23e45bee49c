"""Starts a tool of /opt/devtools with the interpreter of the project's venv.

The tools and the project's libraries live in separate venvs. Left to itself,
pytest could not import the code under test, nor mypy find its types.
"""

import os
import sys
from pathlib import Path

from projectenv.venvs import DEVTOOLS, Venv, of_project


def project_venv() -> Venv | None:
    """Returns the active venv, else the one in VENV_DIR, else the nearest .venv."""
    for variable in ("VIRTUAL_ENV", "VENV_DIR"):
        if value := os.environ.get(variable):
            venv = Venv(Path(value))
            return venv if venv.exists() else None
    here = Path.cwd()
    candidates = [of_project(folder) for folder in (here, *here.parents, Path("/workspace"))]
    return next((venv for venv in candidates if venv.exists()), None)


def command(tool: str) -> list[str]:
    pinned = str(DEVTOOLS.path / "bin" / tool)
    venv = project_venv()
    if venv is None:
        return [pinned]
    if problem := venv.other_python():
        print(f"{tool}: not using {venv.path}: {problem}. See setup.sh.", file=sys.stderr)
        return [pinned]
    # Run through the interpreter, since the script's first line may name a host's path.
    own = venv.path / "bin" / tool
    if own.is_file():
        return [str(venv.python), str(own)]
    if tool == "mypy":
        # Its parallel workers are new interpreters, which inherit only the environment.
        paths = [os.environ.get("PYTHONPATH"), venv.site_packages, DEVTOOLS.site_packages]
        os.environ["PYTHONPATH"] = os.pathsep.join(str(path) for path in paths if path)
    launcher = Path(__file__).with_name("devtool_launch.py")
    return [str(venv.python), "-P", str(launcher), str(DEVTOOLS.site_packages), pinned]


if __name__ == "__main__":
    argv = command(sys.argv[1]) + sys.argv[2:]
    os.execv(argv[0], argv)
