"""setup.sh remove."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from projectenv import console, packages, pip, prepare, record, stacks
from projectenv.packages import Package
from projectenv.record import Record
from projectenv.venvs import Venv


@dataclass(frozen=True)
class Plan:
    remove: list[str]
    keep: dict[str, str]
    """The recorded packages that stay, each with the reason."""


def plan(known: Record, have: dict[str, Package]) -> Plan:
    recorded = {name for name, _ in known.packages}
    ours = {name for name in have if (name, have[name].version) in known.packages}
    by_hand = have.keys() - ours
    needed = packages.needed_by(by_hand, have)
    keep = dict.fromkeys(by_hand & recorded, "changed by hand")
    keep |= {name: f"needed by {needed[name]}" for name in ours & needed.keys()}
    unfinished = (known.pending & recorded) - have.keys()
    return Plan(sorted((ours | unfinished) - keep.keys()), dict(sorted(keep.items())))


def sweep(site_packages: Path) -> None:
    """Deletes the folders that hold nothing but cached bytecode.

    pip overlooks what pytest has compiled for a plugin, and the folder that it
    leaves for that would still import, as an empty package.
    """
    for folder in site_packages.iterdir():
        if folder.is_dir() and not folder.is_symlink() and folder.name != "__pycache__":
            cached = (f.parent.name == "__pycache__" for f in folder.rglob("*") if not f.is_dir())
            if next(cached, False) and all(cached):
                shutil.rmtree(folder)


def remove(venv: Venv, every: dict[str, stacks.Stack], *, confirmed: bool) -> None:
    if not venv.exists():
        console.say(f"Nothing to remove: there is no venv at {venv.path}.")
        return
    with prepare.locked(venv) as known:
        have = packages.installed(venv.site_packages)
        todo = plan(known, have)
        if todo.remove:
            console.heading(f"To be removed from {venv.path}")
            console.table(
                [(n, have[n].version if n in have else "unfinished") for n in todo.remove]
            )
        if todo.keep:
            console.heading("To be kept")
            console.table([(name, have[name].version, why) for name, why in todo.keep.items()])
        question = f"Remove {len(todo.remove)} packages? [y/N] "
        if todo.remove and not confirmed and console.ask(question) not in ("y", "yes"):
            console.say("Nothing was removed. To go ahead unasked: setup.sh remove --yes")
            return

        prepare.repair(venv, known, stacks.all_pins(every))
        have = packages.installed(venv.site_packages)
        # A repaired package may show that it needs one more.
        names = [name for name in plan(known, have).remove if name in todo.remove]
        known.pending = set(names)
        record.write(venv.path, known)
        pip.uninstall(venv, names)
        if names:
            sweep(venv.site_packages)

        # What stays for another package's sake stays recorded, and goes when that has gone.
        left = {(name, have[name].version) for name in have if name not in names}
        record.write(venv.path, Record(creating=known.creating, packages=known.packages & left))
        if names:
            console.success(f"Removed {len(names)} packages. The venv and your own packages stay.")
        else:
            console.say(f"Nothing to remove from {venv.path}.")
