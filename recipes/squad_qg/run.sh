#!/usr/bin/env bash
# Question generation: Table 1 of the GCN poster.
source "$(dirname "$0")/../with_source.sh"
default_rows mle,gcn_mcts,gcn_mcts_searched,gan_nucleus_scheduled,coldgan \
  "$(echo mle{,_searched,_searched_constant,_das} {cold,self}gan gcn_{generator,nucleus,mcts,smc,mcts_searched} \
    gan_{generator,nucleus,mcts}{,_scheduled} | tr ' ' ,)"
LENGTH=$(scaled 12 48 48)

t5_corpus squad 40
prepare --train ../squad/train.json --test ../squad/test.json --tokenizer "hf:$SMALL" \
  --source 'answer: {answer} context: {context}' --target '{question}' \
  --max-source-length "$(scaled 96 96 512)" --max-length 48
posters_table bleu 16 400 80 8
finish
