#!/usr/bin/env bash
# The built-in grammar, where faults can be counted exactly.
source "$(dirname "$0")/../without_source.sh"
default_rows mle all
SAMPLES=$(scaled 50 20000 100000)
LSTM+=(--decoder-embed-dim 64 --decoder-hidden-size 64 --max-valid-steps 8)
SCORING+=(--axes grammar)

corpus grammar
prepare --train ../grammar/train.txt --tokenizer space
tuned_mle mle 12 0.01 --dropout 0
model gcn "${LSTM[@]}" --criterion gcn_cooperative --finetune-from-model mle/checkpoint_best.pt \
  --lr 0.0003 --disc-warmup 400 --max-update "$(scaled 2 700 5000)"
# Here faults are rare tokens, and real choices are nearly even: cut the first, and flatten the rest.
cooling_model cooling mle/checkpoint_best.pt 1200 --cooling-floor 0.014 --cooling-temperature 1.12 \
  --cooling-discount 1 --cooling-mle-weight 0 --cooling-phrase-weight 0
row mle mle/checkpoint_best.pt --temperatures 0.5 0.7 0.85 1 1.05 1.1 1.15 1.25
row gcn gcn/checkpoint_last.pt
row cooling cooling/checkpoint_last.pt --temperatures 0.8 1
finish
