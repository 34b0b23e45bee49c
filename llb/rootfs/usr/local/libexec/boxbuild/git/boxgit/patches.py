"""What 'git apply' and 'git am' would write."""

import glob
import os
import tempfile

from .arguments import Arguments, read_stdin, read_text
from .repository import Repository


def _patched(repo: Repository, args: Arguments, files: list[str], stdin: bytes = b"") -> set[str]:
    options = [f"-p{value}" for value in args.values("-p")]
    options += [
        f"{n}={v}" for n, v in args.options if n in ("--directory", "--include", "--exclude")
    ]
    options += [name for name, _ in args.options if name == "--recount"]
    # A listing has only the new name of a renamed file.
    listing = "".join(
        repo.git("apply", "--numstat", "-z", *way, *options, "--", *files, stdin=stdin)
        for way in ([], ["-R"])
    )
    return repo.among(line.split("\t", 2)[-1] for line in listing.split("\0")[:-1])


def apply(repo: Repository, args: Arguments) -> set[str]:
    reports = args.has("--check", "--stat", "--numstat", "--summary") and not args.has("--apply")
    if reports or args.has("--cached"):
        return set()
    files = args.all_operands() or ["-"]
    return _patched(repo, args, files, read_stdin() if "-" in files else b"")


def am(repo: Repository, args: Arguments) -> set[str]:
    if args.has("--quit", "--show-current-patch"):
        return set()
    if args.has("--abort"):
        return repo.forced_to(repo.resolve("ORIG_HEAD"))
    found = repo.forced_to(repo.head) if args.has("--skip") else set()
    state = os.path.join(repo.git_dir, "rebase-apply")
    with tempfile.TemporaryDirectory() as folder:
        if current := read_text(state + "/next").strip():
            waiting = glob.glob("[0-9]*", root_dir=state)
            mails = [f"{state}/{name}" for name in waiting if int(name) > int(current)]
        else:
            boxes = [os.path.join(repo.top, repo.prefix, box) for box in args.all_operands()]
            stdin = b"" if boxes and "-" not in args.operands else read_stdin()
            repo.git("mailsplit", "-b", f"-o{folder}", "--", *([] if stdin else boxes), stdin=stdin)
            mails = [entry.path for entry in os.scandir(folder)]
        patches = [f"{folder}/patch-{number}" for number in range(len(mails))]
        for mail, patch in zip(mails, patches, strict=True):
            repo.git("mailinfo", os.devnull, patch, stdin=os.fsencode(read_text(mail)))
        patches = [patch for patch in patches if read_text(patch)]
        # 'git am' takes a patch's paths from the top, wherever it is started.
        repo.enter_top()
        return found | _patched(repo, args, patches)
