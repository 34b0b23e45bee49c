"""What setup.sh shows when it is given no argument."""

import itertools

from projectenv import SetupError, console, packages, prepare
from projectenv.stacks import Stack
from projectenv.venvs import TOOLCHAIN, VERSION, Venv


def _show_venv(venv: Venv, every: dict[str, Stack]) -> None:
    known = prepare.vet(venv)
    if known.creating or known.pending:
        console.warning("An earlier run has not finished. Installing a stack repairs the venv.")
    if not venv.exists():
        console.say("  none yet; installing the project or a stack creates it")
        return

    def origin(name: str, version: str) -> str:
        if (name, version) not in known.packages:
            return "" if name == "pip" else "by hand"
        for stack in every.values():
            for pin in stack.pins:
                if stack.name in known.stacks and pin.name == name:
                    moved = "" if pin.version == version else f" (now pinned at {pin.version})"
                    return stack.name + moved
        return "left by a stack"

    have = packages.installed(venv.site_packages)
    console.table([(name, p.version, origin(name, p.version)) for name, p in have.items()])


def show(venv: Venv, every: dict[str, Stack]) -> None:
    console.heading(f"Project venv: {venv.path}")
    try:
        _show_venv(venv, every)
    except SetupError as error:
        console.warning(str(error))
    console.say()
    console.heading(f"Toolchain: {TOOLCHAIN.path} (Python {VERSION}, read-only)")
    tools = packages.installed(TOOLCHAIN.site_packages)
    # In columns, so that the venv's list stays on the screen.
    cells = [f"{name}=={package.version}" for name, package in tools.items()]
    console.table([(*row, "", "")[:3] for row in itertools.batched(cells, 3)])
    console.say()
