#!/usr/bin/env bash
# Question generation: decoding by consensus against beam search, on one MLE model.
source "$(dirname "$0")/../with_source.sh"
default_rows all all

squad_data 15
t5_mle bleu 16 400
LAST=mle/checkpoint_last.pt
BASELINE=(beam "$LAST")
row beam "$LAST"
row tuned "$LAST" --lenpen 2
row consensus "$LAST" --search rerank --rerank-by consensus --temperature 0.8 \
  --rerank-candidates "$(scaled 3 32 128)"

if begin_row over_tuned "$LAST"; then
  [ -e rows/tuned/score.done ] && [ -e rows/consensus/score.done ] ||
    fail "over_tuned compares the rows consensus and tuned; add them to --only"
  cp rows/consensus/outputs.txt rows/over_tuned && cp rows/consensus.seconds rows/over_tuned.seconds
  once rows/over_tuned/score score over_tuned tuned
fi
finish
