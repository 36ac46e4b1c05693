# Sourced by each recipe, with its arguments: DATA OUT. Leaves the shell in OUT.
set -euo pipefail
[ $# -eq 2 ] || { echo "usage: $0 DATA OUT    (recipes/README.md says what DATA holds)" >&2; exit 2; }
DATA=$(cd "$1" && pwd)
mkdir -p "$2" && cd "$2"
PLUGIN=(--user-dir fairseq_coopgan --task coopgan)

# once NAME COMMAND...: runs it, logging to NAME.log, unless it has finished before.
once() {
  local name=$1; shift
  [ ! -e "$name.done" ] || return 0
  echo "[$name] ${*%%$'\n'*}"
  "$@" >> "$name.log" 2>&1 || { tail -n 5 "$name.log" >&2; return 1; }
  touch "$name.done"
}

# train NAME FLAGS...: an interrupted run goes on from its last checkpoint.
train() {
  once "$1" fairseq-train bin "${PLUGIN[@]}" --optimizer coopgan_adam --no-epoch-checkpoints \
    --keep-interval-updates 1 --save-dir "$@"
}

# decode NAME CHECKPOINT FLAGS...: writes NAME.txt.
decode() {
  once "$1" fairseq-generate bin "${PLUGIN[@]}" --quiet --output-file "$1.txt" --path "${@:2}"
}

# score NAME FLAGS...: writes NAME.json, and prints it.
score() {
  printf '%s\t' "$1"
  coopgan score "$1.txt" --json "${@:2}" | tee "$1.json"
}
