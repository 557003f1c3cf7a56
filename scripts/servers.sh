#!/usr/bin/env bash
# Brings the servers that the tests start into .cache/servers, unless the machine has them.
set -euo pipefail

if command -v initdb >/dev/null || compgen -G '/usr/lib/postgresql/*/bin/initdb' >/dev/null ||
  [ -x .cache/servers/bin/initdb ]; then
  exit 0
fi
if command -v micromamba >/dev/null; then
  micromamba create --quiet --yes --prefix "$PWD/.cache/servers" --channel conda-forge postgresql
else
  echo "PostgreSQL's tests will be skipped. To run them, install postgresql or micromamba."
fi
