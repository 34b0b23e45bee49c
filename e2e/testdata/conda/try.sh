#!/bin/sh
# Runs the named functions in a box with conda packages.
set -eu
cd "$(mktemp -d)"
url=https://localhost:8443/config.json

paths() {
	ask='which python python3 pip node openssl tput clear git tclsh | xargs'
	sh -c "$ask" && sh -lc "$ask" && bash -lc "$ask"
}

# Stale bytecode would be compiled again at every start.
bytecode() {
	python -v -c 'import asyncio, json, ssl, pip._internal.cli.main' 2>log
	if grep 'stale\|could not create' log | grep -v _sysconfigdata; then exit 1; fi
}

# The project is its own build backend, so that pip needs no index.
extension() {
	mkdir ext
	cat >ext/ext.c <<-'END'
		#include <Python.h>
		static PyModuleDef def = {PyModuleDef_HEAD_INIT, "ext", "extension for " Py_STRINGIFY(PY_MAJOR_VERSION) "." Py_STRINGIFY(PY_MINOR_VERSION)};
		PyMODINIT_FUNC PyInit_ext(void) { return PyModule_Create(&def); }
	END
	printf '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n' >ext/pyproject.toml
	cat >ext/backend.py <<-'END'
		import subprocess, sysconfig, zipfile
		def build_wheel(out, config_settings=None, metadata_directory=None):
		    line = "{CC} {CFLAGS} {CCSHARED} -I{INCLUDEPY} -c ext.c && {LDSHARED} ext.o -o ext.so"
		    subprocess.run(line.format(**sysconfig.get_config_vars()), shell=True, check=True)
		    with zipfile.ZipFile(out + "/ext-1-py3-none-any.whl", "w") as wheel:
		        wheel.write("ext.so")
		        wheel.writestr("ext-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: ext\nVersion: 1\n")
		        wheel.writestr("ext-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: false\n")
		        wheel.writestr("ext-1.dist-info/RECORD", "")
		    return "ext-1-py3-none-any.whl"
	END
	python -m venv venv
	venv/bin/pip install --no-index ./ext >&2
	venv/bin/python -Ic 'import ext; print(ext.__doc__)'
}

# A server whose certificate is of the host's own CA. To cargo it is a registry.
serve() {
	mkdir -p site/le/af
	echo '{"dl": "https://localhost:8443"}' >site/config.json
	printf '{"name": "leaf", "vers": "1.0.0", "deps": [], "features": {}, "cksum": "%064d"}\n' 0 >site/le/af/leaf
	env -C site /usr/bin/python3 - <<-'END' >/dev/null 2>&1
		import http.server, os, ssl
		server = http.server.HTTPServer(("127.0.0.1", 8443), http.server.SimpleHTTPRequestHandler)
		tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
		tls.load_cert_chain("/workspace/certs/server.pem", "/workspace/certs/server-key.pem")
		server.socket = tls.wrap_socket(server.socket, server_side=True)
		if os.fork() == 0:
		    server.serve_forever()
	END
}

python_tls() {
	python -c "import urllib.request; urllib.request.urlopen('$url'); print('python trusts')"
	if env -u SSL_CERT_FILE python -c "import urllib.request; urllib.request.urlopen('$url')" 2>/dev/null; then exit 1; fi
}

node_tls() {
	npm cache verify >&2
	node -e "fetch('$url').then(() => console.log(process.version.split('.')[0], 'trusts'))"
}

go_tls() {
	cat >main.go <<-END
		package main
		// static const char *how(void) { return "with cgo"; }
		import "C"
		import ("fmt"; "net/http")
		func main() {
			if _, err := http.Get("$url"); err != nil { panic(err) }
			fmt.Println("go trusts,", C.GoString(C.how()))
		}
	END
	mkdir -p "$(go env GOMODCACHE)"
	go build -o program main.go
	./program
}

cargo_tls() {
	cargo new -q user
	echo 'leaf = { version = "1", registry = "ours" }' >>user/Cargo.toml
	env -C user CARGO_REGISTRIES_OURS_INDEX=sparse+https://localhost:8443/ cargo generate-lockfile
	echo cargo trusts
	cargo new -q hello
	echo 'fn main() { println!("rust runs") }' >hello/src/main.rs
	env -C hello cargo run -q
}

wasm() {
	cargo new -q web
	env -C web cargo build -q --target wasm32-unknown-unknown
	file -b web/target/wasm32-unknown-unknown/debug/web.wasm | cut -d' ' -f1
}

java_tls() {
	echo "class Get { public static void main(String[] a) throws Exception {
		java.net.URI.create(\"$url\").toURL().openStream(); System.out.println(\"java trusts\"); } }" >Get.java
	javac Get.java
	"$JAVA_HOME/bin/java" Get 2>&1
}

java_temporary() {
	echo 'import java.nio.file.*; class Fill { public static void main(String[] a) throws Exception {
		Path file = Files.write(Files.createTempFile("large", ""), new byte[200_000_000]);
		System.out.println(Files.size(file)); Files.delete(file); } }' >Fill.java
	java Fill.java 2>&1
}

database() {
	initdb -D db >&2
	pg_ctl -D db -o '-k /tmp' -l db.log start >&2
	psql -h localhost -Atc 'select 6 * 7' postgres
}

cache() {
	redis-server --daemonize yes >&2
	until redis-cli ping 2>/dev/null; do sleep 0.1; done
}

activation() {
	[ -z "${CONDA_PREFIX-}" ]
	echo "$JAVA_LD_LIBRARY_PATH"
}

for function; do "$function"; done
