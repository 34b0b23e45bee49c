# shellcheck shell=bash
works python3 -c 'import ssl, sqlite3, sys; assert sys.prefix in ("/usr", "/opt/conda"), sys.prefix'
works pip --version
omits /opt/devtools
works python3 -m venv .venv

# A wheel made on the spot tests pip without a network.
info=wheel/probe-1.dist-info
mkdir -p $info
echo 'print("still here")' >wheel/probe.py
printf 'Metadata-Version: 2.1\nName: probe\nVersion: 1\n' >$info/METADATA
printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n' >$info/WHEEL
touch $info/RECORD
works python3 -m zipfile --create probe-1-py3-none-any.whl wheel/probe.py $info
works .venv/bin/pip install --no-index probe-1-py3-none-any.whl
