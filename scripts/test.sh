#!/usr/bin/env bash
# Installs into .venv and runs the tests. Arguments go to pytest.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
scripts/install.sh
OMP_NUM_THREADS=1 exec .venv/bin/python -m pytest --numprocesses 2 --dist loadfile "$@"
