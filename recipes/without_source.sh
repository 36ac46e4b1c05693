# The rows of the JSD paper's tables.
source "$(dirname "$0")/../common.sh"
SAMPLES=$(scaled 50 5000 5000)
LSTM=(--arch coopgan_lstm --batch-size "$(shared 64)" --clip-norm 5 --valid-rows "$(scaled 20 1000 1000)")
[ "$SCALE" != smoke ] || LSTM+=(--decoder-embed-dim 16 --decoder-hidden-size 16)
SCORING=(--split test --seed "$SEED")
COOLING="0.3 0.4 0.5 0.6 0.7 0.8 0.9 1 1.1"
[ "$SCALE" != smoke ] || COOLING="0.5 1"

# row NAME CHECKPOINT FLAGS...: samples and scores, at temperature 1 unless the flags say otherwise.
row() {
  begin_row "$1" "$2" || return 0
  train "${2%%/*}"
  [[ " $* " =~ \ --(temperatures|same-diversity-as)\  ]] || set -- "$@" --temperatures 1
  once "rows/$1" coopgan sweep "$BIN" "$2" "${SCORING[@]}" --num-samples "$SAMPLES" \
    --out "rows/$1" "${@:3}"
}

# row_and_control NAME CHECKPOINT MLE: also NAME_cooled, the MLE model at the same diversity.
row_and_control() {
  row "$1" "$2"
  if begin_row "$1" "$2"; then
    IS_NEEDED=1 row "$1_cooled" "$3" --same-diversity-as "rows/$1"
  fi
}

# rollout_gans SUFFIX MLE RATE LEAKGAN_RATE: SeqGAN, RankGAN and LeakGAN, each after D's pre-training.
rollout_gans() {
  local warmup updates steps mle_updates
  warmup=$(scaled 2 300 8000) updates=$(scaled 2 60 195) steps=$(scaled 1 1 100)
  local flags=("${LSTM[@]}" --finetune-from-model "$2" --disc-dim "$(scaled 2 25 100)"
    --disc-warmup "$warmup" --disc-steps "$steps" --validate-interval 9999 --save-interval 9999
    --save-interval-updates "$(scaled 4 20 1000)" --validate-after-updates "$warmup" --max-valid-steps 8)
  for name in seqgan rankgan; do
    model "$name$1" "${flags[@]}" --criterion "$name" --lr "$3" --rollouts "$(scaled 2 4 16)" \
      --max-update $((warmup + updates * steps))
    row "$name$1" "$name$1/checkpoint_last.pt"
  done
  # A cycle is a supervised stretch, an epoch of the oracle's, and 15 adversarial updates.
  mle_updates=$(scaled 1 156 156)
  model "leakgan$1" "${flags[@]}" --criterion leakgan --arch coopgan_leakgan --lr "$4" \
    --rollouts "$(scaled 1 2 4)" --leakgan-mle-updates "$mle_updates" --disc-steps "$(scaled 1 1 10)" \
    --max-update $((warmup + $(scaled 3 171 $((13 * 171 * 10)))))
  row "leakgan$1" "leakgan$1/checkpoint_last.pt"
  row "leakgan$1_sharpened" "leakgan$1/checkpoint_last.pt" --temperatures 0.6667
}

# tuned_mle NAME EPOCHS RATE FLAGS...: with dropout, and a rate that falls in the last third.
tuned_mle() {
  local epochs
  epochs=$(scaled 1 "$2" $((2 * $2)))
  model "$1" "${LSTM[@]}" --criterion cross_entropy --dropout 0.25 --lr "$3" --max-epoch "$epochs" \
    --force-anneal $((2 * epochs / 3 + 1)) --lr-shrink 0.4 "${@:4}"
}

# cooling_model NAME MLE UPDATES FLAGS...
cooling_model() {
  local updates
  updates=$(scaled 2 "$3" $((3 * $3)))
  model "$1" "${LSTM[@]}" --criterion sequence_cooling --finetune-from-model "$2" --lr 0.005 \
    --lr-scheduler polynomial_decay --total-num-update "$updates" --max-update "$updates" \
    --validate-interval 9999 --save-interval 9999 --max-valid-steps 8 "${@:4}"
}

# cooling_rows PREFIX TEMPERATURES MLE_TEMPERATURES UPDATES FLAGS...: from the model PREFIXmle.
# The reverse-LM score trains a model for each point, so it has rows of its own.
cooling_rows() {
  cooling_model "$1cooling" "$1mle/checkpoint_best.pt" "${@:4}"
  row "$1cooling" "$1cooling/checkpoint_last.pt" --temperatures 0.9 $2 1.1
  row "$1reverse_mle" "$1mle/checkpoint_best.pt" --reverse-lm --temperatures $3
  row "$1reverse_cooling" "$1cooling/checkpoint_last.pt" --reverse-lm --temperatures $2
}

# jsd_papers_table MLE_EPOCHS JSD_UPDATES, at `cpu` scale.
jsd_papers_table() {
  tuned_mle mle "$1" 0.006
  model jsd "${LSTM[@]}" --criterion jsd_empirical --lr 0.005 --max-update "$(scaled 4 "$2" $((3 * $2)))" \
    --validate-interval 9999 --save-interval 9999 --save-interval-updates "$(scaled 2 200 100)" --max-valid-steps 8
  row mle mle/checkpoint_best.pt --temperatures $COOLING
  row_and_control jsd jsd/checkpoint_best.pt mle/checkpoint_best.pt
  row_and_control jsd_last jsd/checkpoint_last.pt mle/checkpoint_best.pt
  rollout_gans "" mle/checkpoint_best.pt 0.002 0.0005
}
