"""Answer questions.json with rattler, on standard output. resolve.go has the types."""

import asyncio
import dataclasses
import datetime
import json
import os
import re
import sys
from pathlib import Path
from typing import Any

from age import is_wanted, keep_to_age, spec_to_blame
from channel import (
    CLIENT,
    PUBLIC,
    Record,
    Solver,
    by_name,
    exceptions,
    file_of,
    hash_of,
    name_in,
    name_of,
    package_streaming,
    uploaded,
)
from fixes import take_fixes

LINK_SCRIPT = re.compile(r"bin/\..*-(pre|post)-link\.sh")
# Has a file for each package that is known to have no link script, named by its hash.
WITHOUT_SCRIPT = Path("/cache/conda-without-script")
READS = asyncio.Semaphore(16)


def version_of(record: Record) -> str:
    """As the file's name spells it."""
    return str(json.loads(record.to_json())["version"])


def pin(record: Record, solved: set[str]) -> dict[str, Any]:
    needs = set(map(name_in, record.depends))
    return {
        "Name": name_of(record),
        "Version": version_of(record),
        "File": file_of(record),
        "Size": record.size,
        "SHA256": hash_of(record),
        "Requires": sorted(needs & solved) or None,
        "NoarchPython": record.noarch.python,
    }


async def has_link_script(record: Record) -> bool:
    """Reads the package's list of files, which takes a range or two of a .conda."""
    known = WITHOUT_SCRIPT / hash_of(record)
    if known.is_file():
        return False
    async with READS:
        try:
            archive = await package_streaming.PackageArchive.from_url(CLIENT, record.url)
            listed = await archive.read_file("info/paths.json")
        except OSError:
            # A mirror may list more than it serves. The build checks again.
            return False
    if listed and any(LINK_SCRIPT.fullmatch(p["_path"]) for p in json.loads(listed)["paths"]):
        return True
    WITHOUT_SCRIPT.mkdir(exist_ok=True)
    known.touch()
    return False


def cutoff_of(question: dict[str, Any]) -> datetime.datetime | None:
    seconds = question.get("cutoff")
    return datetime.datetime.fromtimestamp(seconds, datetime.UTC) if seconds else None


async def solver_for(question: dict[str, Any]) -> Solver:
    solver = Solver(question["subdir"], cutoff_of(question), question["glibc"])
    lock, move = question["locked"], question["move"]
    # A pin that stays keeps its hash. One that moves would take whatever bytes the file has now.
    locked = [
        r
        for r in await solver.records(lock)
        if lock[name_of(r)]["file"] == file_of(r)
        and (not move or lock[name_of(r)]["sha256"] == hash_of(r))
    ]
    return dataclasses.replace(solver, locked=locked, kept=[] if move else locked)


def releases_of(records: list[Record]) -> list[dict[str, str]]:
    return [
        {"Name": name, "Version": version_of(r)} for name, r in sorted(by_name(records).items())
    ]


async def answer(question: dict[str, Any]) -> dict[str, Any]:
    solver = await solver_for(question)
    fixed = await take_fixes(solver, question["specs"], question["fixes"] or [], question["move"])
    if isinstance(fixed, dict):
        return fixed
    records, refused, wanted = await keep_to_age(
        fixed.solver, fixed.specs, fixed.wanted, fixed.newest, question["versions"]
    )
    solved = by_name(records)
    packages = [pin(record, set(solved)) for _, record in sorted(solved.items())]
    if refused:
        spec = spec_to_blame(fixed.specs, records, refused)
        return {"Spec": spec, "Packages": packages, "Refused": releases_of(refused)}

    kept, locked = set(map(file_of, solver.kept)), set(map(file_of, solver.locked))
    new = [r for r in records if file_of(r) not in kept]
    found = await asyncio.gather(*map(has_link_script, new))
    declared = set(map(name_in, fixed.specs))
    # A release that is old enough is held back too if what it needs is not.
    held_back = [
        r
        for name, r in by_name(fixed.newest).items()
        if name in solved and file_of(r) != file_of(solved[name])
        if (solver.is_too_new(r) and r.version >= solved[name].version)
        or (name in declared and r.version > solved[name].version)
    ]
    return {
        "Channel": PUBLIC,
        "Packages": packages,
        "Specs": fixed.specs,
        "WithLinkScript": sorted(name_of(r) for r, has in zip(new, found, strict=True) if has),
        "HeldBack": releases_of(held_back),
        "Needed": releases_of(
            [r for r in new if solver.is_too_new(r) and not is_wanted(r, wanted)]
        ),
        "Undated": releases_of([r for r in new if file_of(r) not in locked and not uploaded(r)]),
        "Dated": any(map(uploaded, records)),
    }


async def releases(question: dict[str, Any]) -> dict[str, dict[str, bool]]:
    """Says of each version of some packages whether all its builds are too new."""
    solver = Solver(question["subdir"], cutoff_of(question))
    too_new: dict[str, dict[str, bool]] = {name: {} for name in question["names"]}
    for record in await solver.records(too_new):
        versions, version = too_new[name_of(record)], str(record.version)
        versions[version] = versions.get(version, True) and solver.is_young(record)
    return too_new


async def main() -> None:
    with open("questions.json", encoding="utf-8") as file:
        questions = json.load(file)
    try:
        answers = [await (releases(q) if "names" in q else answer(q)) for q in questions]
    except exceptions.GatewayError as error:
        sys.exit(str(error))
    print(json.dumps(answers), flush=True)
    # rattler's threads can crash an interpreter that is shutting down.
    os._exit(0)


if __name__ == "__main__":
    asyncio.run(main())
