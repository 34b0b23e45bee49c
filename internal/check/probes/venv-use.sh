# shellcheck shell=bash
works .venv/bin/python -c 'import probe'
says "still here"
python3 --version
