"""Keeps a solution to the minimum age.

A build is what has an age, so a new build of an old version is too new as well. One is taken only
if there is no solution without it, and only for a wanted release: one that is declared exactly, is
a fix, or is locked and young itself.
"""

import dataclasses
from typing import Any

from channel import Record, Solution, Solver, by_name, file_of, name_in, name_of, needs_of, uploaded
from exact import exact_version, parse_version

# The versions of the wanted releases, by name.
Wanted = dict[str, Any]


def is_wanted(record: Record, wanted: Wanted) -> bool:
    return name_of(record) in wanted and bool(record.version == wanted[name_of(record)])


def exempt_names(records: list[Record], wanted: Wanted) -> set[str]:
    """Names the wanted releases in a solution, their siblings, and all that those need."""
    released = {name_of(r): r.version for r in records if is_wanted(r, wanted)}
    # Parts of one release have its version, and name another part: rust-std-TARGET names rust.
    parts = set(released) | {
        name_of(r)
        for r in records
        for other in map(name_in, r.depends + r.constrains)
        if other in released and r.version == released[other]
    }
    return parts | needs_of(records, parts)


async def solve_with_least(
    solver: Solver, specs: list[str], wanted: Wanted, too_new: list[Record]
) -> Solution:
    """Takes as few of the records that are too new as it can, and the oldest of those."""
    records = await solver.solve(specs, too_new)
    needed: set[str] = set()
    while not isinstance(records, str):
        taken = [r for r in records if solver.is_too_new(r) and file_of(r) not in needed]
        if not taken:
            break
        exempt = exempt_names(records, wanted)
        record = max(taken, key=lambda r: (name_of(r) not in exempt, uploaded(r)))
        others = [r for r in too_new if name_of(r) != name_of(record)]
        better = [
            r
            for r in too_new
            if name_of(r) == name_of(record)
            and (not is_wanted(r, wanted), uploaded(r))
            < (not is_wanted(record, wanted), uploaded(record))
        ]
        for fewer in [others, others + better] if better else [others]:
            if not isinstance(solution := await solver.solve(specs, fewer), str):
                too_new, records = fewer, solution
                break
        else:
            needed.add(file_of(record))
    return records


async def keep_to_age(
    solver: Solver,
    specs: list[str],
    fixed: Wanted,
    newest: list[Record],
    versions: dict[str, list[str]],
) -> tuple[list[Record], list[Record], Wanted]:
    """Returns the solution that takes newest's place, those of its records that must be refused,
    and the wanted releases. versions has those that count as locked, though their files do not."""
    exact = {name_in(spec): v for spec in specs if (v := exact_version(spec)) is not None}
    wanted = fixed | exact
    if not any(map(solver.is_too_new, newest)):
        return newest, [], wanted
    best = by_name(newest)
    if versions:
        # Otherwise a parent could go back to a release that does without the package in doubt.
        solver = solver.within(
            f"{name} >={r.version}"
            for name, r in by_name(solver.locked).items()
            if name in best and best[name].version >= r.version
        )
    aged = await solver.solve(specs, [])
    # A young pin may need a new build, as for another Python. That is no reason to lower it.
    held = {} if isinstance(aged, str) else by_name(aged)
    pinned = [(name_of(r), r.version) for r in solver.locked if solver.is_young(r)]
    pinned += [
        (name, v) for name in versions for v in map(parse_version, versions[name]) if v is not None
    ]
    # Of a package's versions, the highest that fits comes last.
    falling = {
        name: version
        for name, version in sorted(pinned)
        if name in best and best[name].version >= version
        if isinstance(aged, str) or (name in held and held[name].version < version)
    }
    if not isinstance(aged, str) and not falling:
        return aged, [], wanted

    wanted = falling | wanted
    reachable = await solver.records(map(name_in, specs), recursive=True)
    too_new = list(filter(solver.is_too_new, reachable))
    floors = [f"{name} >={version}" for name, version in falling.items()]
    records = await solve_with_least(solver.within(floors), specs, wanted, too_new)
    if isinstance(records, str):
        # newest is a solution, so the solver ran out of time.
        return newest, list(filter(solver.is_too_new, newest)), wanted
    taken = list(filter(solver.is_too_new, records))
    exempt = exempt_names(records, wanted)
    refused = [r for r in taken if name_of(r) not in exempt]
    return records, refused or await needed_by_ranges(solver, specs, wanted, taken), wanted


async def needed_by_ranges(
    solver: Solver, specs: list[str], wanted: Wanted, taken: list[Record]
) -> list[Record]:
    """Finds the records that only a range makes necessary. python=3.16 is not exempt just because
    an exact release needs some Python."""
    solver = dataclasses.replace(solver, constraints=())
    releases = [f"{name} =={version}" for name, version in wanted.items()]
    alone = await solve_with_least(solver, releases, wanted, taken)
    needed = set() if isinstance(alone, str) else set(map(file_of, alone))
    allowed = [r for r in taken if is_wanted(r, wanted) or file_of(r) in needed]
    ranges = [spec for spec in specs if exact_version(spec) is None]
    if isinstance(await solver.solve(ranges, allowed), str):
        return [r for r in taken if not any(r is other for other in allowed)]
    return []


def spec_to_blame(specs: list[str], records: list[Record], refused: list[Record]) -> str:
    """Finds the newest range that would bring a refused record with it if it were exact."""
    names = set(map(name_of, refused))
    return max(
        reversed(specs),
        key=lambda spec: (
            name_in(spec) in names,
            exact_version(spec) is None and bool(needs_of(records, [name_in(spec)]) & names),
        ),
    )
