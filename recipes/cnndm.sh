#!/usr/bin/env bash
# Summarisation with T5-small, just large enough to show that every stage runs.
source "$(dirname "$0")/common.sh"
T5=(--arch coopgan_hf --hf-model google-t5/t5-small --batch-size 4 --clip-norm 1 --valid-rows 8)
GCN=("${T5[@]}" --criterion gcn_cooperative --best-checkpoint-metric rougeLsum)

row() {
  decode "$@" --max-len-b 96
  score "$1" --refs bin/references/test.txt --paired
}

once prepare coopgan prepare --train "$DATA"/cnn_dailymail_validation_subset.csv* \
  --tokenizer hf:google-t5/t5-small --source 'summarize: {article}' --target '{highlights}' \
  --max-source-length 256 --max-length 96 --out bin
train mle "${T5[@]}" --criterion cross_entropy --lr 0.0003 --max-update 30 \
  --best-checkpoint-metric rougeLsum
train gcn "${GCN[@]}" --gcn-proposal mcts --finetune-from-model mle/checkpoint_best.pt \
  --lr 0.00002 --disc-warmup 12 --max-update 15

row mle_beam mle/checkpoint_best.pt
row gcn_mcts gcn/checkpoint_last.pt --search mcts
