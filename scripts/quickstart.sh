#!/usr/bin/env bash
# Installs into .venv, then trains and decodes on FILE, or on a built-in corpus without one.
# usage: scripts/quickstart.sh [FILE] [options of `coopgan demo`]
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
"$root/scripts/install.sh"
exec "$root/.venv/bin/coopgan" demo "$@"
