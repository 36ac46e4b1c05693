#!/usr/bin/env bash
# The built-in grammar, where faults can be counted exactly.
source "$(dirname "$0")/../without_source.sh"
default_rows mle all
SAMPLES=$(scaled 50 20000 100000)
LSTM+=(--decoder-embed-dim 32 --decoder-hidden-size 32 --max-valid-steps 8)
SCORING+=(--axes grammar)

corpus grammar
prepare --train ../grammar/train.txt --tokenizer space
tuned_mle mle 8 0.02 --dropout 0
model gcn "${LSTM[@]}" --criterion gcn_cooperative --finetune-from-model mle/checkpoint_best.pt \
  --lr 0.0003 --disc-warmup 400 --max-update "$(scaled 2 700 5000)"
cooling_model cooling mle/checkpoint_best.pt
row mle mle/checkpoint_best.pt --temperatures 0.3 0.5 0.7 0.8 0.9 1 1.2
row gcn gcn/checkpoint_last.pt --temperatures 0.8 1
row cooling cooling/checkpoint_last.pt --temperatures 1 1.2
finish
