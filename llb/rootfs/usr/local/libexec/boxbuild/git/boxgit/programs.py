"""Which programs a hook missed, and what brings them into the box."""

import os
import re
import shutil

# How programs word it. Each has the missing program's name as its one group.
COMPLAINTS = [
    r": \d+: (?:exec: )?([^\s:]+): not found$",  # dash
    r": (?:line \d+: )?([^\s:]+): command not found$",  # bash
    r": line \d+: exec: ([^\s:]+): not found$",
    r": line \d+: ([^\s:]*/[^\s:]+): (?:cannot execute: required file not found)$",
    r": ([^\s:]+): bad interpreter",
    r"^(?:/usr/bin/)?(?:env|xargs): \W*([\w.+-]+)\W*: No such file",
    r"^make(?:\[\d+\])?: ([\w.+-]+): No such file",
    r"[`']([\w.-]+)[`'] (?:was )?not found(?: on your path|\. +Did you forget)",  # pre-commit, LFS
    r"^Executable `([^`]+)` not found",  # pre-commit
    r"^Can't find (\S+) in PATH",  # lefthook, husky 4
    r"^\S*python[\d.]*: No module named (\S+)$",
]
# These may also be about a file that is no program, so they only explain a failure.
CAUSES = [
    r": line \d+: ([^\s:]*/[^\s:]+): No such file or directory$",
    r"^FileNotFoundError: .*: '([\w+-]+)'$",
    r"spawn(?:Sync)? (\S+) ENOENT",
]
SUBCOMMAND = r"^git: '(\S+)' is not a git command"

PACKAGES = {
    "conda:nodejs": "node npm npx corepack",
    "conda:pnpm": "pnpm",
    "conda:yarn": "yarn",
    "conda:go": "go gofmt",
    "conda:rust": "cargo rustc rustfmt",
    "conda:openjdk": "java javac",
    "conda:maven": "mvn",
    "apt:ruby": "ruby gem",
    "apt:ruby-bundler": "bundle",
    "apt:php-cli": "php",
    "apt:git-lfs": "git-lfs",
    "apt:git-secrets": "git-secrets",
    "apt:git-crypt": "git-crypt",
    "apt:gitleaks": "gitleaks",
    "apt:libnotify-bin": "notify-send",
    "apt:universal-ctags": "ctags",
    "conda:lefthook": "lefthook",
    "conda:golangci-lint": "golangci-lint",
    "conda:terraform": "terraform",
    "npm:prettier": "prettier",
    "npm:eslint": "eslint",
    "npm:lint-staged": "lint-staged",
    "npm:typescript": "tsc",
    "npm:@commitlint/cli": "commitlint",
    "python:pre-commit": "pre-commit pre_commit",
    "python:detect-secrets": "detect-secrets detect-secrets-hook",
    "python:ggshield": "ggshield",
    "python:commitizen": "cz",
    "python:black": "black",
    "python:flake8": "flake8",
    "python:isort": "isort",
    "python:pylint": "pylint",
    "python:poetry": "poetry",
}


def missed(output: str, noted: list[str], *, failed: bool) -> list[str]:
    """Takes a hook's output, and the names that its shells have noted."""
    output = re.sub(r"\x1b\[[0-9;]*m|\r", "", output)
    names = noted + ["git-" + name for name in re.findall(SUBCOMMAND, output, re.MULTILINE)]
    for pattern in COMPLAINTS + (CAUSES if failed else []):
        names += re.findall(pattern, output, re.MULTILINE)
    found = (interpreter(name) or name for name in names)
    return list(dict.fromkeys(name for name in found if not shutil.which(name)))


def interpreter(script: str) -> str:
    """The kernel reports a script as missing if the program of its first line is."""
    if not os.path.isfile(script) or "/" not in script:
        return ""
    with open(script, "rb") as file:
        line = re.match(rb"#!\s*(\S+)", file.readline(256))
    return os.fsdecode(line[1]) if line else ""


def remedy(program: str) -> str:
    name = os.path.basename(program)
    if "node_modules/" in program:
        return "install the project's packages in the box, as with 'npm ci'"
    if name != program and (here := shutil.which(name)):
        return f"the box has {here}, so call it by its name alone"
    for package, programs in PACKAGES.items():
        if name in programs.split():
            return f"run 'boxbuild add {package}' on the host, and start the box again"
    return (
        f"run 'boxbuild add apt:{name}' on the host (or conda:, npm: or python: with the name "
        "of its package), and start the box again"
    )
