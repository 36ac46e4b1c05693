# Sourced by each recipe. Reads its arguments, and defines the stages that it is made of.
set -euo pipefail
RECIPE=$(cd "$(dirname "$0")" && pwd)
SCALE=cpu DATA= OUT= ONLY= SEED=1 WORKERS=1 NODES=1 NODE_RANK=0 MASTER=127.0.0.1:29500 MIRROR=
USAGE="usage: $0 [--scale smoke|cpu|paper] [--data DIR | --mirror URL] [--out DIR]
  [--only ROW,ROW|all] [--seed N] [--workers N] [--nodes N --node-rank R --master HOST:PORT]"

fail() { echo "error: $*" >&2; exit 2; }

while [ $# -gt 0 ]; do
  case $1 in
    -h | --help) echo "$USAGE"; exit 0 ;;
    --scale | --data | --mirror | --out | --only | --seed | --workers | --nodes | --node-rank | --master)
      [ $# -gt 1 ] || fail "$1 needs a value"
      printf -v "$(echo "${1#--}" | tr a-z- A-Z_)" %s "$2" ;;
    *) echo "$USAGE" >&2; fail "unknown argument $1" ;;
  esac
  shift 2
done
[[ $SCALE =~ ^(smoke|cpu|paper)$ ]] || fail "--scale is smoke, cpu or paper"
[[ "$SEED $NODE_RANK $WORKERS $NODES" =~ ^[0-9]+\ [0-9]+\ [1-9][0-9]*\ [1-9][0-9]*$ ]] ||
  fail "--seed, --node-rank, --workers and --nodes take whole numbers, the last two from 1"
command -v coopgan >/dev/null || fail "coopgan is not on the PATH; run: source .venv/bin/activate"
for name in ${ONLY//,/ }; do
  [ "$name" = all ] || grep -qF "\"row\": \"$name\"" "$RECIPE/tables.json" ||
    fail "--only $name: no such row in $RECIPE/tables.json"
done
if [ -n "$DATA" ]; then
  [ -d "$DATA" ] || fail "--data $DATA: no such folder"
  DATA=$(cd "$DATA" && pwd)
fi

# The corpus is in OUT, and all that depends on the seed in OUT/seedN, where the commands run.
OUT=${OUT:-runs/${RECIPE##*/}-$SCALE}
mkdir -p "$OUT" && OUT=$(cd "$OUT" && pwd)
SETTINGS="${RECIPE##*/} $SCALE"$'\n'"$DATA"
if [ -e "$OUT/settings" ]; then
  [ "$(cat "$OUT/settings")" = "${SETTINGS%$'\n'}" ] ||
    fail "--out $OUT holds a run of another recipe, scale or --data; name a new folder"
else
  [ "$NODES" -gt 1 ] || [ -z "$(ls -A "$OUT")" ] || fail "--out $OUT is in use; name a new folder"
  echo "$SETTINGS" > "$OUT/settings"
fi
cp "$RECIPE/tables.json" "$OUT"
mkdir -p "$OUT/seed$SEED/rows" && cd "$OUT/seed$SEED"
PLUGIN=(--user-dir fairseq_coopgan --task coopgan)
BIN=../bin
WORLD=$((WORKERS * NODES))

# scaled SMOKE CPU PAPER: the one that suits the scale.
scaled() { case $SCALE in smoke) echo "$1" ;; cpu) echo "$2" ;; paper) echo "$3" ;; esac; }

# shared ROWS: a worker's part of a batch.
shared() { echo $((($1 + WORLD - 1) / WORLD)); }

# default_rows SMOKE CPU: what runs without --only. At `paper` scale all rows do.
default_rows() { ONLY=${ONLY:-$(scaled "$1" "$2" all)}; }

# once STAGE COMMAND...: runs it, logging to STAGE.log, unless it has finished before.
# STAGE.seconds gets a line for each attempt. Other nodes wait for the first.
once() {
  local stage=$1 start=$SECONDS status=0
  shift
  if [ "$NODE_RANK" != 0 ]; then
    until [ -e "$stage.done" ]; do sleep 1; done
  fi
  [ ! -e "$stage.done" ] || return 0
  echo "[$stage] ${*%%$'\n'*}"
  "$@" >> "$stage.log" 2>&1 || status=$?
  echo $((SECONDS - start)) >> "$stage.seconds"
  [ $status = 0 ] || { tail -n 5 "$stage.log" >&2; exit $status; }
  touch "$stage.done"
}

# corpus NAME FLAGS...: writes ../NAME, with the files that `prepare` reads.
corpus() {
  local origin=()
  if [ -n "$DATA" ]; then origin=(--data "$DATA")
  elif [ -n "$MIRROR" ]; then origin=(--mirror "$MIRROR")
  elif [ "$SCALE" = smoke ]; then origin=(--generated)
  fi
  [ ! -d "../$1" ] || return 0  # it appears whole or not at all
  once "../$1" coopgan corpus "$@" ${origin[@]+"${origin[@]}"} --out "../$1"
}

# prepare FLAGS...: writes $BIN.
prepare() { once "$BIN" coopgan prepare "$@" --out "$BIN"; }

# model NAME FLAGS...: says how NAME is trained. That happens when a row needs it.
model() {
  local name=$1
  shift
  printf -v "MODEL_$name" '%q ' "$BIN" "$@"
}

# train NAME: first what it starts from. An interrupted run goes on from its last checkpoint.
train() {
  local name=$1 definition=MODEL_$1 flag previous= start= command=(fairseq-train)
  [ ! -e "$name.done" ] || return 0
  eval "set -- ${!definition}"
  for flag in "$@"; do  # the last one counts
    [ "$previous" != --finetune-from-model ] || start=${flag%%/*}
    previous=$flag
  done
  [ -z "$start" ] || train "$start"
  if [ $WORLD -gt 1 ]; then
    command=(torchrun --nnodes "$NODES" --node-rank "$NODE_RANK" --nproc-per-node "$WORKERS"
      --master-addr "${MASTER%:*}" --master-port "${MASTER##*:}" --no-python fairseq-train)
    nvidia-smi >/dev/null 2>&1 || set -- "$@" --cpu --distributed-backend gloo
  fi
  command+=("$@" "${PLUGIN[@]}" --optimizer coopgan_adam --seed "$SEED" --log-format json
    --distributed-world-size "$WORLD" --no-epoch-checkpoints --keep-interval-updates 1
    --save-dir "$name")
  [ "$NODE_RANK" = 0 ] || "${command[@]}" >> "$name.node$NODE_RANK.log" 2>&1
  once "$name" "${command[@]}"
  rm -f "$name"/checkpoint_[0-9]*.pt
}

# begin_row NAME CHECKPOINT: fails for a row that is not wanted, and else notes its checkpoint.
begin_row() {
  [[ $ONLY = all || ,$ONLY, = *,$1,* || ${IS_NEEDED:-} ]] || return 1
  mkdir -p "rows/$1" && echo "$2" > "rows/$1/checkpoint"
}

finish() {
  [ "$NODE_RANK" != 0 ] || coopgan report "$OUT"
}
