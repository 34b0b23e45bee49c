"""Tests of setup.sh's parts that need no index. They run in the box."""

import contextlib
import io
import os
import random
import subprocess
import tempfile
import unittest
from pathlib import Path

from projectenv import SetupError, console, manifest, packages, prepare, record, remove
from projectenv.packages import Package
from projectenv.record import Record
from projectenv.venvs import PYTHON, VERSION, Venv, of_project

FORMAT_1 = (Path(__file__).parent / "format-1.setup-pkgs").read_text()
FORMAT_1_MEANS = Record(
    creating=True,
    stacks={"ml", "web"},
    packages={("numpy", "2.5.2"), ("numpy", "2.5.3"), ("python-dateutil", "2.9.0.post0")},
    pending={"numpy"},
)


class InFolder(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory(prefix="it's a ")))


class RecordTest(InFolder):
    def read(self, content: str) -> Record:
        (self.folder / record.NAME).write_bytes(content.encode())
        return record.read(self.folder)

    def test_format_1_is_read_and_written(self) -> None:
        self.assertEqual(self.read(FORMAT_1), FORMAT_1_MEANS)
        self.assertEqual(FORMAT_1_MEANS.text(), FORMAT_1)

    def test_what_the_release_wrote_is_read_whole(self) -> None:
        released = (Path(__file__).parent / "released.setup-pkgs").read_text()
        self.assertIn(("flask", "3.1.3"), self.read(released).packages)
        self.assertEqual(self.read(released).text(), released)

    def test_survives_an_editor(self) -> None:
        self.assertEqual(self.read("\ufeff" + FORMAT_1.replace("\n", " \r\n\r\n")), FORMAT_1_MEANS)

    def test_a_plain_list_is_read_and_upgraded(self) -> None:
        plain = self.read("\ufeff# mine\r\nDjango==6.1.2\r\n\r\nscikit_learn == 1.9.1 # ml\r\n")
        self.assertEqual(plain, Record(packages={("django", "6.1.2"), ("scikit-learn", "1.9.1")}))
        record.write(self.folder, plain)
        self.assertIn("format 1\npackage django==6.1.2\n", (self.folder / record.NAME).read_text())

    def test_refuses_what_it_does_not_understand(self) -> None:
        for content, complaint in {
            "format 2\n": "newer boxbuild",
            "numpy\n": "line 1 should be 'format 1'",
            "numpy==1\nflask>=3\n": "line 2",
            "format 1\npackage numpy\n": "line 2",
            "format 1\npackage --target==1\n": "line 2",
            "#" * (record.SIZE_LIMIT + 1): "larger than",
        }.items():
            with self.assertRaisesRegex(SetupError, complaint):
                self.read(content)

    def test_any_damage_is_refused_or_read_consistently(self) -> None:
        chance = random.Random(1)
        for _ in range(2000):
            text = list(FORMAT_1)
            for _ in range(chance.randint(1, 3)):
                text[chance.randrange(len(text))] = chance.choice(["", *" \n#=-/\0é1x"])
            with contextlib.suppress(ValueError):
                parsed = record.parse("".join(text))
                self.assertTrue(all(name[0].isalnum() for name, _ in parsed.packages))
                try:
                    self.assertEqual(record.parse(parsed.text()), parsed)
                except ValueError as error:
                    self.fail(f"cannot read its own output: {error}")


class PlanTest(unittest.TestCase):
    def kept(self, **by_hand: Package) -> dict[str, str]:
        ours = {
            "a": Package("1", ("B>=1", "c; extra == 'fast'")),
            "b": Package("1", ("a",)),
            "c": Package("1"),
        }
        plan = remove.plan(Record(packages={(name, "1") for name in ours}), ours | by_hand)
        self.assertEqual(set(plan.remove), ours.keys() - plan.keep.keys())
        return plan.keep

    def test_takes_out_all_that_nothing_needs(self) -> None:
        self.assertEqual(self.kept(mine=Package("1", ("a; sys_platform == 'win32'",))), {})

    def test_follows_dependencies_through_a_cycle(self) -> None:
        kept = self.kept(mine=Package("1", ("A",)))
        self.assertEqual(kept, {"a": "needed by mine", "b": "needed by mine"})

    def test_follows_an_extra_of_a_dependency(self) -> None:
        self.assertIn("c", self.kept(mine=Package("1", ("a[fast]",))))

    def test_counts_an_extra_only_if_it_is_all_there(self) -> None:
        whole = ("c; extra == 'x'",)
        self.assertEqual(self.kept(mine=Package("1", whole, ("x",))), {"c": "needed by mine[x]"})
        self.assertEqual(self.kept(mine=Package("1", (*whole, "z; extra == 'x'"), ("x",))), {})

    def test_reads_a_malformed_requirement_by_its_name(self) -> None:
        self.assertIn("c", self.kept(mine=Package("1", ("c (>=1.*beta", "!"))))

    def test_another_version_is_the_users(self) -> None:
        kept = self.kept(b=Package("2", ("c",)))
        self.assertEqual(kept, {"b": "changed by hand", "c": "needed by b"})


class VenvTest(InFolder):
    def make(self, name: str = "venv") -> Venv:
        venv = Venv(self.folder / name)
        subprocess.run([PYTHON, "-m", "venv", "--without-pip", "--clear", venv.path], check=True)
        self.assertIsNone(venv.foreign())
        return venv

    def refuses(self, path: Path, reason: str) -> None:
        with self.assertRaisesRegex(SetupError, reason):
            prepare.vet(Venv(path))

    def test_notices_the_other_box(self) -> None:
        config = self.make().path / "pyvenv.cfg"
        config.write_text(config.read_text().replace(f"= {VERSION}.", "= 3.9."))
        self.refuses(config.parent, "made by Python 3.9")

    def test_notices_the_hosts_python_of_the_same_version(self) -> None:
        venv = self.make()
        venv.python.unlink()
        venv.python.symlink_to("/opt/homebrew/bin/python3")
        self.refuses(venv.path, "another Python")

    def test_notices_a_venv_made_at_the_hosts_path(self) -> None:
        self.refuses(self.make().path.rename(self.folder / "moved"), "was made at")

    def test_a_spare_venv_stands_in_only_for_a_foreign_one(self) -> None:
        usual, spare = self.folder / ".venv", self.folder / ".venv-box"
        self.make().path.rename(usual)
        self.assertEqual(of_project(self.folder).path, usual)
        self.make(spare.name)
        self.assertEqual(of_project(self.folder).path, spare)
        self.make(usual.name)
        self.assertEqual(of_project(self.folder).path, usual)

    def test_keeps_out_of_what_is_no_venv(self) -> None:
        (self.folder / "main.py").touch()
        self.refuses(self.folder, "is not a venv")
        self.refuses(self.folder / "main.py", "is not a folder")
        self.refuses(Path("/opt/devtools"), "part of the image")

    def test_sweeps_only_folders_of_bytecode(self) -> None:
        for name in ("gone/sub/__pycache__/a.pyc", "kept/__pycache__/a.pyc", "kept/sub/a.py"):
            (self.folder / name).parent.mkdir(parents=True)
            (self.folder / name).touch()
        (self.folder / "empty").mkdir()
        remove.sweep(self.folder)
        self.assertEqual({p.name for p in self.folder.iterdir()}, {"kept", "empty"})

    def test_overlooks_what_an_interrupted_pip_leaves(self) -> None:
        for name, metadata in {
            "Whole_One-1": "Name: Whole_One\nVersion: 1\n",
            "~tash-1": "Name: stash\nVersion: 1\n",
            "blank-1": "",
            "bare-1": None,
        }.items():
            (self.folder / f"{name}.dist-info").mkdir()
            if metadata is not None:
                (self.folder / f"{name}.dist-info/METADATA").write_text(metadata)
        self.assertEqual(packages.installed(self.folder), {"whole-one": Package("1")})


class ProjectTest(InFolder):
    def test_a_project_belongs_to_the_workspace_that_lists_it(self) -> None:
        for name in ("packages/a", "packages/old", "example"):
            (self.folder / name).mkdir(parents=True)
            (self.folder / name / "pyproject.toml").touch()
        (self.folder / "pyproject.toml").write_text(
            'tool.uv.workspace = { members = ["./packages/*/"], exclude = ["packages/old"] }'
        )
        for name, found in {
            "packages/a": "",
            "packages/old": "packages/old",
            "example": "example",
        }.items():
            self.assertEqual(manifest.find(self.folder / name, self.folder), self.folder / found)

    def test_reads_toml_as_people_save_it_and_within_a_limit(self) -> None:
        path = self.folder / "uv.lock"
        path.write_bytes(b"\xef\xbb\xbfa = 1\r\n")
        self.assertEqual(manifest.read_toml(path), {"a": 1})
        path.write_text("a = 1\n<<<<<<< HEAD\n")
        with self.assertRaisesRegex(SetupError, "uv.lock.*line 2"):
            manifest.read_toml(path)
        os.truncate(path, manifest.SIZE_LIMIT + 1)
        with self.assertRaisesRegex(SetupError, "over the limit"):
            manifest.read_toml(path)


class ConsoleTest(unittest.TestCase):
    def test_colour_on_a_terminal_unless_no_color(self) -> None:
        for env, coloured in (({}, True), ({"NO_COLOR": "1"}, False), ({"TERM": "dumb"}, False)):
            ours, theirs = os.openpty()
            with open(ours, "rb", 0) as screen, open(theirs, "wb") as terminal:
                subprocess.run(["/usr/local/bin/setup.sh", "gpu"], stdout=terminal, env=env)
                self.assertEqual(screen.read(2) == b"\x1b[", coloured, env)

    def test_a_package_cannot_steer_the_terminal(self) -> None:
        with contextlib.redirect_stdout(io.StringIO()) as out:
            console.table([("a\x1b[2J", "1\x9b")])
        self.assertEqual(out.getvalue(), "  a?[2J  1?\n")


if __name__ == "__main__":
    unittest.main()
