# shellcheck shell=bash
# Usage: NAME==VERSION...
/opt/devtools/bin/python -I -c '
import importlib.metadata, re, sys
have = {re.sub(r"[-_.]+", "-", d.name).lower() + "==" + d.version for d in importlib.metadata.distributions()}
want = set(sys.argv[1:])
if have != want:
    sys.exit(f"/opt/devtools lacks {sorted(want - have)}; not pinned: {sorted(have - want)}")' "$@" || exit

printf 'def double(n: int) -> int:\n    return 2 * n\n' >calc.py
printf 'from calc import double\n\n\ndef test_double() -> None:\n    assert double(2) == 4\n' >test_calc.py
printf 'import os\nn:int="one"\n' >faulty.py

works pytest --cov=calc
says "1 passed" "100%"
# auto means a worker for each of the host's cores, which one test does not need.
works pytest -n auto --maxprocesses 2
says "1 passed" "worker"
works ruff check calc.py
refuses ruff check faulty.py
says F401
works ruff format --check calc.py
refuses ruff format --check faulty.py
says faulty.py
refuses mypy calc.py faulty.py
says "faulty.py:2: error" "Found 1 error in 1 file"
works ipython -c 'import calc; print(calc.double(21))'
says 42
echo "$# pins"
