#!/usr/bin/env bash
# Question generation: Table 1 of the GCN poster.
source "$(dirname "$0")/../with_source.sh"
default_rows mle,gcn_mcts,gcn_mcts_searched,gan_nucleus_scheduled,coldgan \
  "$(echo mle{,_searched,_searched_constant,_das} {cold,self}gan gcn_{generator,nucleus,mcts,smc,mcts_searched} \
    gan_{generator,nucleus,mcts}{,_scheduled} | tr ' ' ,)"

squad_data 40
posters_table bleu 16 400 80 8
finish
