"""Raises packages to the versions that fixes name, and moves little else."""

import dataclasses
from typing import Any

from age import Wanted
from channel import Record, Solver, by_name, name_in, name_of
from exact import exact_version, parse_version, with_version


@dataclasses.dataclass
class Fixed:
    """A request with its fixes, and its solution before the minimum age."""

    solver: Solver
    specs: list[str]
    wanted: Wanted
    newest: list[Record]


async def take_fixes(
    solver: Solver, specs: list[str], fixes: list[dict[str, str]], move: bool
) -> Fixed | dict[str, str]:
    """Returns the failure as resolve.go reads it, if there is no solution."""
    # Of several fixes for a package, the highest counts.
    lowest: Wanted = {}
    for fix in fixes:
        name, version = fix["name"], parse_version(fix["version"])
        if version is None:
            return {
                "Fix": name,
                "FixVersion": fix["version"],
                "Reason": "conda cannot read that version",
            }
        lowest[name] = max(version, lowest.get(name, version))

    def failed(name: str) -> dict[str, str]:
        return {"Fix": name, "FixVersion": str(lowest[name])}

    # The channel may have skipped the version. A later one must then be old enough.
    wanted: Wanted = {}
    lacking: dict[str, dict[str, str]] = {}
    for name, version in lowest.items():
        later = [r for r in await solver.records([name]) if r.version >= version]
        usable = [r.version for r in later if r.version == version or not solver.is_too_new(r)]
        wanted[name] = min(usable, default=version)
        if not later:
            lacking[name] = {"Reason": f"conda-forge has no {name} {version} or later"}
        elif not usable:
            lacking[name] = {"Next": str(min(r.version for r in later))}

    def raised(spec: str) -> str:
        name, version = name_in(spec), exact_version(spec)
        if version is None or name not in lowest or version >= lowest[name]:
            return spec
        return with_version(spec, str(wanted[name]))

    # Without floors, the solver would meet a fix with a parent so old that it sets no upper limit.
    floors = solver.within(f"{name_of(r)} >={r.version}" for r in solver.locked)
    if fixes and not isinstance(await floors.solve(specs), str):
        solver = floors
    locked = by_name(solver.locked)
    at_least = [f"{name} >={version}" for name, version in lowest.items()]
    nearest = [
        f"{name} =={version}"
        for name, version in wanted.items()
        if not move and name in locked and locked[name].version < lowest[name]
    ]
    rewritten = list(map(raised, specs))
    for limits in [at_least + nearest, at_least] if nearest else [at_least]:
        newest: Any = await solver.within(limits).solve(rewritten)
        if not isinstance(newest, str) and not lacking.keys() & by_name(newest).keys():
            return Fixed(solver.within(limits), rewritten, wanted, newest)

    unfixed = await solver.solve(specs) if fixes else newest
    if isinstance(unfixed, str):
        return await solver.blame(specs, unfixed)
    present = [spec for spec in at_least if name_in(spec) in by_name(unfixed)] or at_least
    for count, name in enumerate(map(name_in, present), 1):
        if name in lacking:
            return failed(name) | lacking[name]
        # As specs, not constraints, so that the reason says what they conflict with.
        asked = present[:count] + [
            raised(spec) if name_in(spec) in map(name_in, present[:count]) else spec
            for spec in specs
        ]
        if isinstance(reason := await solver.solve(asked), str):
            return failed(name) | await solver.blame(asked, reason)
    return failed(name_in(present[-1])) | {"Reason": str(newest)}
