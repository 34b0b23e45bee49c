#!/bin/sh
# Compiles the modules that the steps import, which each step would otherwise do again.
# shellcheck source=llb/steps/lib.sh
. /.build/step/lib.sh

PYTHONDONTWRITEBYTECODE='' python3 -c 'import argparse, base64, compileall, configparser, csv, ctypes, encodings.cp437, gzip, hashlib, json, subprocess, sysconfig, tarfile, typing, venv, zipfile'
