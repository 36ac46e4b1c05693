#!/usr/bin/env bash
# Summarisation: Table 1 of the GCN poster.
source "$(dirname "$0")/../with_source.sh"
default_rows mle,selfgan mle,gcn_mcts,gcn_mcts_searched
LENGTH=$(scaled 12 96 128)

t5_corpus cnndm 40
prepare --train ../cnndm/train.jsonl --valid ../cnndm/valid.jsonl --test ../cnndm/test.jsonl \
  --tokenizer "hf:$SMALL" --source 'summarize: {article}' --target '{highlights}' \
  --max-source-length "$(scaled 256 256 512)" --max-length "$(scaled 96 96 128)"
posters_table rougeLsum 4 40 12 2
finish
