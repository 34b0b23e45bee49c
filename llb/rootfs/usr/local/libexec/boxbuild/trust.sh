# Makes the box's tools trust the host's CA certificates, and that of the box's gateway.
# shellcheck shell=dash

# Calls $1 with each variable in which some tool looks for CA certificates.
for_each_ca_variable() {
	local name
	for name in SSL_CERT_FILE CURL_CA_BUNDLE GIT_SSL_CAINFO PIP_CERT REQUESTS_CA_BUNDLE NODE_EXTRA_CA_CERTS \
		CARGO_HTTP_CAINFO DENO_CERT AWS_CA_BUNDLE GRPC_DEFAULT_SSL_ROOTS_FILE_PATH; do
		eval "$1 $name \"\${$name-}\""
	done
}

# Writes the bundle: the image's certificates, the host's, those in the files that are named, and then stdin.
write_bundle() {
	local host=/usr/local/share/ca-certificates/boxbuild-host.crt
	[ ! -s "$host" ] || set -- "$host" "$@"
	# A program may be reading the last one.
	/bin/cat /etc/ssl/certs/ca-certificates.crt "$@" - >"/var/tmp/.ca-certificates.$$" &&
		/bin/mv -f "/var/tmp/.ca-certificates.$$" /var/tmp/.ca-certificates.crt
}

# Each Java has a link to this store. Its variable would make every start print a line.
write_java_store() {
	[ -d /opt/conda/lib/jvm ] || [ -d /usr/lib/jvm ] || return 0
	/usr/local/libexec/boxbuild/java-certificates "$1" /var/tmp/.ca-certificates.jks
}

# The relay calls this before the box's command starts, with the gateway's certificate. A bundle
# that the image or the user has named lacks that, so it becomes a part of ours.
trust_gateway() {
	local named='' file
	for_each_ca_variable list_named_bundle
	{
		while IFS= read -r file; do
			[ ! -f "$file" ] || /bin/cat "$file"
		done <<-FILES
			$named
		FILES
		printf '\n%s' "$1"
	} | write_bundle
	write_java_store /var/tmp/.ca-certificates.crt
	write_chromium_policy "$1"
}

write_chromium_policy() {
	local line encoded=''
	while IFS= read -r line; do
		case $line in
		-*) ;;
		*) encoded=$encoded$line ;;
		esac
	done <<-PEM
		$1
	PEM
	printf '{"CACertificates": ["%s"]}\n' "$encoded" >/var/tmp/.ca-certificates.json
}

list_named_bundle() {
	[ -z "$2" ] || [ "$2" = /var/tmp/.ca-certificates.crt ] || named="$named$2
"
}

trust_certificates() {
	local bundle=/var/tmp/.ca-certificates.crt
	if [ -n "${BOXBUILD_GATEWAY-}" ]; then
		for_each_ca_variable use_gateways_bundle
	elif [ -s /usr/local/share/ca-certificates/boxbuild-host.crt ]; then
		[ -s "$bundle" ] || write_bundle </dev/null || bundle=/usr/local/share/ca-certificates/boxbuild-host.crt
		bundle=${SSL_CERT_FILE:-$bundle}
		for_each_ca_variable default_to_bundle
		[ -s /var/tmp/.ca-certificates.jks ] || write_java_store "$bundle"
	fi
}

default_to_bundle() {
	export "$1=${2:-$bundle}"
}

# A value that only one exec has is not in the bundle, and stays.
use_gateways_bundle() {
	if [ -z "$2" ] || [ "$2" = "$bundle" ] || /bin/grep -qzxF -e "$1=$2" /proc/1/environ; then
		export "$1=$bundle"
	fi
}
