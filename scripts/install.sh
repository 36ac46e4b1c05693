#!/usr/bin/env bash
# Installs the plugin and the tested versions of all it needs into .venv. Safe to repeat.
# PYTHON names the interpreter to use.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

TORCH=2.13.0
FAIRSEQ=0.12.2

fail() { echo "install.sh: $*" >&2; exit 1; }
is_supported() { "$1" -c 'import sys; sys.exit(not (3, 10) <= sys.version_info[:2] <= (3, 12))' 2>/dev/null; }
pip_install() { .venv/bin/python -m pip install --quiet --disable-pip-version-check "$@"; }

stamp=$({ pwd; cat setup.py scripts/install.sh scripts/requirements*.txt fairseq_coopgan/compat/hook.py; } | cksum)
[ "$(cat .venv/installed 2>/dev/null)" != "$stamp" ] || exit 0

python=
for candidate in ${PYTHON:-python3 python3.11 python3.12 python3.10}; do
  if is_supported "$candidate"; then python=$candidate; break; fi
done
[ -n "$python" ] || fail "Python 3.10, 3.11 or 3.12 is needed, and ${PYTHON:-python3} is" \
  "'$("${PYTHON:-python3}" --version 2>&1)'. Name one with PYTHON=/path/to/python."
command -v "${CXX:-c++}" >/dev/null ||
  fail "fairseq needs a C++ compiler, and ${CXX:-c++} is missing. On Debian or Ubuntu: apt install g++"
[ -f "$("$python" -c 'import sysconfig; print(sysconfig.get_path("include"))')/Python.h" ] ||
  fail "fairseq needs Python's headers. On Debian or Ubuntu: apt install python3-dev"

# An environment that was moved with the checkout has scripts that point at the old place.
if ! grep -qsF "$PWD/.venv" .venv/bin/activate || [ ! -x .venv/bin/pip ]; then
  "$python" -m venv --clear .venv || fail "cannot make .venv. On Debian or Ubuntu: apt install python3-venv"
fi

echo "[1/4] torch $TORCH"
if [ "$(uname)" = Linux ] && ! nvidia-smi >/dev/null 2>&1; then
  pip_install "torch==$TORCH+cpu" 2>/dev/null ||
    pip_install --retries 1 "torch==$TORCH+cpu" --index-url https://download.pytorch.org/whl/cpu ||
    { echo "No CPU build of torch can be had; taking the default one."; pip_install "torch==$TORCH"; }
else
  pip_install "torch==$TORCH"
fi
echo "[2/4] libraries"
pip_install --no-warn-conflicts -r scripts/requirements.txt -r scripts/requirements-test.txt
echo "[3/4] fairseq $FAIRSEQ (compiles for about a minute)"
pip_install --no-deps "fairseq==$FAIRSEQ"
echo "[4/4] fairseq_coopgan"
pip_install --no-deps --editable .
echo "$stamp" > .venv/installed
echo "Installed. To use the commands: source .venv/bin/activate"
