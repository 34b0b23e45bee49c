#!/bin/sh
# Stands in for an interpreter, so that the host needs no Python. uv asks one to
# describe itself, even when it is told the target and may build nothing. The
# target's version and platform then replace these.
echo '{
"result": "success",
"markers": {
  "implementation_name": "cpython", "implementation_version": "3.13.0", "os_name": "posix",
  "platform_machine": "x86_64", "platform_python_implementation": "CPython", "platform_release": "",
  "platform_system": "Linux", "platform_version": "", "python_full_version": "3.13.0",
  "python_version": "3.13", "sys_platform": "linux"
},
"sys_base_prefix": "/none", "sys_base_exec_prefix": "/none", "sys_prefix": "/none",
"sys_base_executable": "/none", "sys_executable": "/none",
"sys_path": [], "site_packages": [], "stdlib": "/none", "extension_suffixes": [], "standalone": false,
"scheme": {"platlib": "/none", "purelib": "/none", "include": "/none", "scripts": "/none", "data": "/none"},
"virtualenv": {"platlib": "", "purelib": "", "include": "", "scripts": "", "data": ""},
"os": {"name": "manylinux", "major": 2, "minor": 28}, "arch": "x86_64", "file_inputs": [],
"cpu_info": {"detected": {"kind": "flags", "flags": ""}},
"manylinux_compatible": true, "gil_disabled": false, "debug_enabled": false, "pointer_size": "64"
}'
