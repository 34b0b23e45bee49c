"""conda-forge or its mirror, as rattler reads and solves it."""

import dataclasses
import datetime
import glob
import re
import sys
import tempfile
import zipfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

TOOLS = tempfile.mkdtemp()
zipfile.ZipFile(glob.glob("/in/*.whl")[0]).extractall(TOOLS)
sys.path.insert(0, TOOLS)

# The other modules take rattler from here, since it cannot be imported before this one.
import rattler as rattler  # noqa: E402
from rattler import exceptions as exceptions  # noqa: E402
from rattler import package_streaming as package_streaming  # noqa: E402
from source import CHANNEL  # noqa: E402
from source import CLIENT as CLIENT  # noqa: E402
from source import PUBLIC as PUBLIC  # noqa: E402

# A box runs on its host's kernel. This is the oldest that engines still support.
KERNEL = "4.18"

Record = Any
# The records, or the reason why there are none.
Solution = list[Record] | str

GATEWAY = rattler.Gateway(cache_dir=Path("/cache/conda"), client=CLIENT)
# The real dates of the records that were backdated, by file.
UPLOADED: dict[str, datetime.datetime | None] = {}


def name_in(spec: str) -> str:
    return re.split(r"[^\w.+-]", spec)[0].lower()


def name_of(record: Record) -> str:
    return str(record.name.normalized)


def file_of(record: Record) -> str:
    return f"{record.subdir}/{record.file_name}"


def hash_of(record: Record) -> str:
    return bytes(record.sha256 or b"").hex()


def by_name(records: Iterable[Record]) -> dict[str, Record]:
    return {name_of(record): record for record in records}


def uploaded(record: Record) -> Any:
    """The date that rattler goes by, or None: the channel's own, or else the uploader's."""
    return UPLOADED.get(file_of(record), record.indexed_timestamp or record.timestamp or None)


def needs_of(records: Iterable[Record], names: Iterable[str]) -> set[str]:
    """Names all that some packages of a solution need, directly or not."""
    solved, queue = by_name(records), list(names)
    needed: set[str] = set()
    while queue:
        if record := solved.get(queue.pop()):
            new = {name_in(spec) for spec in record.depends} - needed
            needed |= new
            queue += new
    return needed


@dataclasses.dataclass(frozen=True)
class Solver:
    """The channel as one box sees it."""

    subdir: str
    cutoff: datetime.datetime | None
    glibc: str = "0"
    # The box's records in the lock, and those of them that are to stay if they can.
    locked: Sequence[Record] = ()
    kept: Sequence[Record] = ()
    # These limit a package's version, and do not ask for the package.
    constraints: Sequence[str] = ()

    def within(self, constraints: Iterable[str]) -> "Solver":
        return dataclasses.replace(self, constraints=[*self.constraints, *constraints])

    def subdirs(self) -> list[rattler.Subdir]:
        return [rattler.Subdir(self.subdir), rattler.Subdir("noarch")]

    async def records(self, names: Iterable[str], recursive: bool = False) -> list[Record]:
        found = await GATEWAY.query([CHANNEL], self.subdirs(), list(names), recursive=recursive)
        return [record for records in found for record in records]

    def is_young(self, record: Record) -> bool:
        return bool(self.cutoff and uploaded(record) and uploaded(record) > self.cutoff)

    def is_too_new(self, record: Record) -> bool:
        return self.is_young(record) and all(file_of(r) != file_of(record) for r in self.locked)

    async def solve(
        self, specs: Sequence[str], too_new: Sequence[Record] | None = None
    ) -> Solution:
        """Takes no record that is too new but those listed. With no list it takes any."""
        exempt = [] if too_new is None else [*too_new, *filter(self.is_young, self.locked)]
        # rattler's cutoff has no exceptions, not even for locked records, so these are backdated.
        for record in exempt:
            UPLOADED[file_of(record)] = uploaded(record)
            record.indexed_timestamp = self.cutoff
        system = (("__unix", "0"), ("__linux", KERNEL), ("__glibc", self.glibc))
        try:
            return list(
                await rattler.solve(
                    [CHANNEL],
                    specs,
                    gateway=GATEWAY,
                    platforms=self.subdirs(),
                    locked_packages=self.kept,
                    additional_packages=exempt,
                    constraints=self.constraints,
                    exclude_newer=None if too_new is None else self.cutoff,
                    timestamp_policy="allow-missing",
                    virtual_packages=[
                        rattler.GenericVirtualPackage(
                            rattler.PackageName(name),
                            rattler.Version(version),
                            rattler.BuildString("0"),
                        )
                        for name, version in system
                    ],
                    channel_relations="disabled",
                    timeout=datetime.timedelta(minutes=2),
                )
            )
        except (exceptions.SolverError, exceptions.InvalidMatchSpecError) as error:
            reason = str(error).removeprefix("Cannot solve the request because of:")
            # A constraint is listed once for each record that it rules out.
            return re.sub(r"\n.*the constraint .* cannot be fulfilled", "", reason).strip()

    async def blame(self, specs: Sequence[str], reason: str) -> dict[str, str]:
        """Finds the first of some specs with no solution that does not fit those before it."""
        for count, spec in enumerate(specs[:-1], 1):
            if isinstance(solution := await self.solve(specs[:count]), str):
                return {"Spec": spec, "Reason": solution}
        return {"Spec": specs[-1], "Reason": reason}
