"""setup.sh ml, setup.sh web."""

import shlex

from projectenv import SetupError, console, packages, pip, prepare, record, stacks
from projectenv.packages import Package
from projectenv.record import Record
from projectenv.stacks import Pin, Stack
from projectenv.venvs import SYSTEM_VERSION, VERSION, Venv


def _announce(venv: Venv, stack: Stack, have: dict[str, Package], known: Record) -> None:
    def note(pin: Pin) -> str:
        if pin.name not in have:
            return "" if pin.name in stack.requested else "dependency"
        version = have[pin.name].version
        if version == pin.version:
            return "already installed"
        ours = (pin.name, version) in known.packages
        return f"replaces {version}" + ("" if ours else ", which was installed by hand")

    console.heading(f"Installing the {stack.name} stack into {venv.path}")
    pins = sorted(stack.pins, key=lambda pin: pin.name not in stack.requested)
    console.table([(f"{pin.name}=={pin.version}", note(pin)) for pin in pins])


def install(venv: Venv, stack: Stack, every: dict[str, Stack]) -> None:
    if VERSION != SYSTEM_VERSION:
        raise SetupError(
            f"the {stack.name} stack is locked for Python {SYSTEM_VERSION}, and this box has "
            f"{VERSION}. Name {', '.join(stack.requested)} in pyproject.toml or requirements.txt, "
            "and run: setup.sh project"
        )
    with prepare.locked(venv) as known:
        prepare.repair(venv, known, stacks.all_pins(every))
        have = packages.installed(venv.site_packages)
        _announce(venv, stack, have, known)
        todo = [p for p in stack.pins if p.name not in have or have[p.name].version != p.version]
        by_hand = {name for name in have if (name, have[name].version) not in known.packages}

        if todo:
            pip.fetch(todo, keep=stacks.all_pins(every))
        prepare.create(venv, known)

        # The record goes first: whatever pip has written when it dies must be in it.
        known.stacks.add(stack.name)
        known.packages -= {entry for entry in known.packages if entry[0] in by_hand}
        known.packages |= {(pin.name, pin.version) for pin in todo if pin.name not in by_hand}
        known.pending = {pin.name for pin in todo}
        record.write(venv.path, known)
        pip.install(venv, todo)
        now = packages.installed(venv.site_packages)
        known.packages &= {(name, package.version) for name, package in now.items()}
        known.pending.clear()
        record.write(venv.path, known)

        console.success(f"The {stack.name} stack is installed.")
        if replaced := [f"{p.name}=={have[p.name].version}" for p in todo if p.name in by_hand]:
            undo = shlex.join([str(venv.pip), "install", *replaced])
            console.warning(f"To have your own versions back: {undo}")
        if todo and by_hand - {"pip"} and not pip.consistent(venv):
            console.warning("Packages installed by hand need other versions, as listed above.")


def show_next_steps(venv: Venv) -> None:
    console.say()
    console.table(
        [
            ("use it in a shell", f". {shlex.quote(str(venv.path / 'bin/activate'))}"),
            ("add a package", f"{shlex.quote(str(venv.pip))} install NAME"),
            ("check your code", "pytest, mypy and ipython find the venv by themselves"),
        ]
    )
