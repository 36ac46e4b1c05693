#!/usr/bin/env bash
# Trains, resumes and generates on each supported stack, and prints a line for each.
# usage: scripts/versions.sh [DIR]    Needs micromamba. DIR keeps the environments (runs/versions).
set -uo pipefail
ROOT=$(cd "$(dirname "$0")/.." && pwd)
command -v micromamba >/dev/null || { echo "error: this needs micromamba" >&2; exit 2; }
mkdir -p "${1:-runs/versions}" && cd "${1:-runs/versions}" || exit 2
HERE=$PWD failures=0
unset PYTHONPATH VIRTUAL_ENV

create() {
  [ -d "$ENV" ] || micromamba create -q -y -p "$ENV" -c conda-forge 'pytorch-cpu>=2.5' "$@"
}

pip_install() { "$ENV/bin/python" -m pip install --quiet "$@"; }

# pip 24.0 is the last that accepts the omegaconf that fairseq pins.
install_hydra_1_0() { create "python=$1" pip=24.0 && pip_install "$ROOT"; }

install_hydra_1_3() {
  create "python=$1" pip && pip_install -r "$ROOT/scripts/requirements.txt" &&
    pip_install --no-deps fairseq==0.12.2 "$ROOT"
}

install_conda_forge() {
  create "python=$1" fairseq pip && pip_install numba matplotlib rouge-score scipy sentencepiece &&
    pip_install --no-deps "$ROOT"
}

exercise() (
  set -e
  export PATH=$ENV/bin:$PATH
  rm -rf work && mkdir work && cd work
  local plugin=(--user-dir fairseq_coopgan --task coopgan --cpu)
  local train=(fairseq-train bin "${plugin[@]}" --arch transformer_tiny --optimizer coopgan_adam
    --lr 0.001 --batch-size 8 --valid-rows 4 --no-epoch-checkpoints)
  python -c 'from fairseq_coopgan.data.grammar import sentences; print(*sentences(200), sep="\n")' > text
  coopgan prepare --train text text --out bin
  "${train[@]}" --max-update 2 --save-dir start
  for updates in 2 3; do
    "${train[@]}" --criterion gcn_cooperative --disc-warmup 1 --max-update $updates \
      --finetune-from-model start/checkpoint_last.pt --save-dir gcn | tee gcn.log
  done
  grep -q 'Loaded checkpoint gcn/checkpoint_last.pt' gcn.log
  fairseq-generate bin "${plugin[@]}" --path gcn/checkpoint_last.pt --search mcts --max-len-b 4 \
    --output-file outputs
  [ "$(wc -l < outputs)" -eq 10 ]
  fairseq-hydra-train --config-dir "$ROOT/recipes/hydra" --config-name jsd task.data=bin \
    optimization.max_update=2 common.cpu=true
  [ -f jsd/checkpoint_last.pt ]
)

for stack in hydra_1_0-3.1{0,1} hydra_1_3-3.1{0,1,2} conda_forge-3.10; do
  ENV=$HERE/$stack
  "install_${stack%-*}" "${stack#*-}" > "$stack.log" 2>&1
  status=$?
  if [ $status = 0 ]; then  # not in a condition, where `set -e` would be ignored
    exercise >> "$stack.log" 2>&1
    status=$?
  fi
  if [ $status = 0 ]; then
    "$ENV/bin/python" -c 'import importlib.metadata as m, platform
print("passed: Python", platform.python_version(), *(f"{n} {m.version(n)}" for n in ("fairseq", "hydra-core", "torch")))'
  else
    echo "FAILED: $stack; see $HERE/$stack.log"
    failures=$((failures + 1))
  fi
done
exit $failures
