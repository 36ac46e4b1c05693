# The rows of the GCN poster's table.
source "$(dirname "$0")/../common.sh"

# row NAME CHECKPOINT FLAGS...: decodes the test set, and scores it against the row whose own
# arguments are in BASELINE.
row() {
  begin_row "$1" "$2" || return 0
  [ "$1" = "${BASELINE[0]}" ] || IS_NEEDED=1 row "${BASELINE[@]}"
  train "${2%%/*}"
  once "rows/$1" fairseq-generate "$BIN" "${PLUGIN[@]}" --quiet --seed "$SEED" --path "$2" \
    --max-len-b "$LENGTH" --output-file "rows/$1/outputs.txt" "${@:3}"
  once "rows/$1/score" score "$1" "${BASELINE[0]}"
}

# score ROW BASELINE_ROW
score() {
  coopgan score "rows/$1/outputs.txt" --refs "${REFERENCES:-$BIN/references/test.txt}" --paired \
    --baseline "rows/$2/outputs.txt" --json > "rows/$1/scores.json"
}

# t5_corpus NAME TEST_EVERY: also sets SMALL. On generated text, that is a tiny random model.
t5_corpus() {
  SMALL=google-t5/t5-small
  if [ "$SCALE" = smoke ] && [ -z "$DATA$MIRROR" ]; then
    SMALL=../$1/t5
    corpus "$1" --tiny-t5
  else
    corpus "$1" --test-every "$(scaled $((25 * $2)) "$2" 1)"
  fi
}

# squad_data TEST_EVERY
squad_data() {
  LENGTH=$(scaled 12 48 48)
  t5_corpus squad "$1"
  prepare --train ../squad/train.json --test ../squad/test.json --tokenizer "hf:$SMALL" \
    --source 'answer: {answer} context: {context}' --target '{question}' \
    --max-source-length "$(scaled 96 96 512)" --max-length 48
}

# t5_mle METRIC BATCH UPDATES, the last two at `cpu` scale. Also sets the flags T5 and MLE.
t5_mle() {
  local updates
  updates=$(scaled 2 "$3" 30000)
  T5=(--arch coopgan_hf --hf-model "$SMALL" --batch-size "$(shared "$(scaled 4 "$2" 32)")"
    --clip-norm 1 --valid-rows "$(scaled 4 $((4 * $2)) 1000)" --max-valid-steps "$(scaled 1 2 100)"
    --validate-interval 9999 --save-interval 9999 --log-interval "$(scaled 1 4 100)")
  MLE=("${T5[@]}" --criterion cross_entropy --lr 0.0005 --lr-scheduler polynomial_decay
    --warmup-updates $((updates / 20)) --total-num-update "$updates" --max-update "$updates"
    --save-interval-updates "$(scaled 2 $((updates / 2)) 2000)" --best-checkpoint-metric "$1")
  model mle "${MLE[@]}"
}

# posters_table METRIC BATCH MLE_UPDATES D_UPDATES UPDATES, the last four at `cpu` scale.
posters_table() {
  local d_updates updates rate name proposal
  d_updates=$(scaled 2 "$4" 5000) updates=$(scaled 2 "$5" 20000)
  rate=$(scaled 0.00002 0.00002 0.000005)
  t5_mle "$1" "$2" "$3"
  local disc=("${T5[@]}" --criterion gcn_cooperative --gcn-freeze-generator --max-update "$d_updates"
    --max-valid-steps "$(scaled 1 12 100)" --save-interval-updates "$(scaled 2 "$d_updates" 1000)")
  local tune=("${T5[@]}" --lr "$rate" --disc-warmup 0 --max-update "$updates"
    --finetune-from-model disc/checkpoint_last.pt --best-checkpoint-metric "$1"
    --validate-interval-updates "$(scaled 2 $((updates / 2)) 1000)"
    --batch-size "$(shared "$(scaled 4 8 32)")" --valid-rows "$(scaled 4 $((2 * $2)) 1000)"
    --save-interval-updates "$(scaled 2 "$updates" 1000)")
  BASELINE=(mle mle/checkpoint_best.pt)

  model disc "${disc[@]}" --finetune-from-model mle/checkpoint_best.pt
  model coldgan "${tune[@]}" --criterion coldgan
  model selfgan "${tune[@]}" --criterion selfgan
  for proposal in generator nucleus mcts; do
    model "gcn_$proposal" "${tune[@]}" --criterion gcn_cooperative --gcn-proposal "$proposal"
    model "gan_$proposal" "${tune[@]}" --criterion discrete_gan --gcn-proposal "$proposal"
    model "gan_${proposal}_scheduled" "${tune[@]}" --criterion discrete_gan --gcn-proposal "$proposal" \
      --lr-scheduler polynomial_decay --total-num-update "$updates"
  done
  model gcn_smc "${tune[@]}" --criterion gcn_cooperative --gcn-proposal smc \
    --batch-size "$(shared "$(scaled 2 2 8)")" --smc-particles 4

  row mle mle/checkpoint_best.pt
  for name in gcn_{mcts,generator,nucleus,smc} coldgan selfgan gan_{generator,nucleus,mcts}{,_scheduled}; do
    row "$name" "$name/checkpoint_last.pt"
  done
  row gcn_mcts_searched gcn_mcts/checkpoint_last.pt --search mcts
  row mle_searched disc/checkpoint_last.pt --search mcts
  row mle_searched_constant disc/checkpoint_last.pt --search mcts --disc-constant
  row mle_das disc/checkpoint_last.pt --search das

  # T5-3B shares T5-small's vocabulary. Its rows go through the optimiser in four passes.
  local big=(--hf-model "$(scaled "$SMALL" google-t5/t5-3b google-t5/t5-3b)" --bf16
    --batch-size "$(shared 8)" --update-freq 4)
  model mle_3b "${MLE[@]}" "${big[@]}" --lr 0.0001
  model disc_3b "${disc[@]}" "${big[@]}" --disc-arch "hf:$SMALL" \
    --finetune-from-model mle_3b/checkpoint_best.pt
  model gcn_3b "${tune[@]}" "${big[@]}" --criterion gcn_cooperative --gcn-proposal mcts \
    --finetune-from-model disc_3b/checkpoint_last.pt
  row gcn_3b gcn_3b/checkpoint_last.pt --search mcts --bf16
}
