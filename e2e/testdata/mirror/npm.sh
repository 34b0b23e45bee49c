#!/bin/bash
# Runs in a box that reaches only the server $1. The host's registry is there, below the token $2,
# which the box sees masked.
set -eux
trap 'echo "failed at line $LINENO"' ERR
server=$1 real=$2 token=${2//?/x}
if env | grep -h "$real" - /mnt/boxbuild/registries/*; then false; fi
export NPM_CONFIG_AUDIT=false NPM_CONFIG_UPDATE_NOTIFIER=false
from() { [ "$(jq -r .description "node_modules/$1/package.json")" = "$2" ]; }
project() { mkdir -p "/workspace/$1" && cd "/workspace/$1" && echo "$2" >package.json; }

project plain '{"workspaces": ["member"], "scripts": {"more": "npm install beta"}}'
mkdir member && echo '{"name": "member"}' >member/package.json
(cd member && npm install alpha)
npm run more
if grep -E "$token|$server" package*.json; then false; fi
jq -e '.packages["node_modules/alpha"].integrity' package-lock.json
cp package-lock.json before
rm -r node_modules && npm cache clean --force
npm ci
npm install
cmp before package-lock.json
from alpha "$real"

: "its .npmrc names another registry"
project own '{}'
npm install alpha
from alpha own
if grep "$token" package*.json; then false; fi

project named '{}'
/opt/conda/chosen/npm install alpha
npm install beta
[ "$(grep -c "$token" package-lock.json)" = 2 ]
echo "all is well"
