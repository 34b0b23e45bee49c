"""Tests of install.sh, and of the configuration that it installs."""

import json
import os
import re
import subprocess
import tempfile
import textwrap
import tomllib
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


def contents(folder: Path) -> dict[Path, bytes]:
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def front_matter(path: Path) -> dict[str, str]:
    """Returns the top-level keys of a Markdown file's header."""
    header = re.match(r"---\n(.*?)\n---\n", path.read_text(), re.DOTALL)
    return dict(re.findall(r"^(\w+): (.+)$", header[1], re.MULTILINE)) if header else {}


class HarnessTest(unittest.TestCase):
    def setUp(self) -> None:
        self.home = Path(self.enterContext(tempfile.TemporaryDirectory(prefix="a home ")))
        self.config = self.home / ".config/opencode"
        self.install()

    def install(self, **env: str) -> None:
        subprocess.run(
            ["bash", ROOT / "install.sh"],
            env={"PATH": os.environ["PATH"], "HOME": str(self.home), **env},
            stdout=subprocess.DEVNULL,
            check=True,
        )

    def test_installs_every_file_and_a_gitignore(self) -> None:
        installed = contents(self.config)
        self.assertIn(b"node_modules", installed.pop(Path(".gitignore")))
        self.assertEqual(installed, contents(ROOT / "config"))

    def test_installing_again_changes_nothing(self) -> None:
        before = contents(self.config)
        self.install()
        self.assertEqual(contents(self.config), before)

    def test_honours_opencode_config_dir(self) -> None:
        self.install(OPENCODE_CONFIG_DIR=str(self.home / "other"))
        self.assertEqual(contents(self.home / "other"), contents(self.config))

    def test_keeps_every_edited_file(self) -> None:
        for text in ("first", "second"):
            (self.config / "AGENTS.md").write_text(text)
            self.install()
        kept = {p.read_text() for p in self.config.glob("AGENTS.md.old*")}
        self.assertEqual(kept, {"first", "second"})

    def test_default_agent_is_a_primary_agent(self) -> None:
        name = json.loads((self.config / "opencode.json").read_text())["default_agent"]
        self.assertEqual(front_matter(self.config / f"agents/{name}.md")["mode"], "primary")

    def test_skills_have_the_header_that_opencode_needs(self) -> None:
        skills = list(self.config.glob("skills/*"))
        self.assertTrue(skills)
        for skill in skills:
            header = front_matter(skill / "SKILL.md")
            self.assertEqual(header["name"], skill.name)
            self.assertTrue(header["description"])

    def test_agents_name_only_skills_that_exist(self) -> None:
        for agent in self.config.glob("agents/*.md"):
            for name in re.findall(r"`([\w-]+)` skill", agent.read_text()):
                self.assertTrue((self.config / "skills" / name).is_dir(), f"{agent}: {name}")

    def test_toml_examples_parse(self) -> None:
        for page in self.config.rglob("*.md"):
            for example in re.findall(r"```toml\n(.*?)```", page.read_text(), re.DOTALL):
                self.assertTrue(tomllib.loads(textwrap.dedent(example)), page)


if __name__ == "__main__":
    unittest.main()
