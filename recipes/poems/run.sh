#!/usr/bin/env bash
# Chinese quatrains: Table 2 of the JSD paper.
source "$(dirname "$0")/../without_source.sh"
default_rows mle,seqgan mle,jsd,jsd_last

corpus poems
prepare --train ../poems/train.txt --valid ../poems/valid.txt --test ../poems/test.txt \
  --tokenizer space --fixed-length 20
jsd_papers_table 6 1500
finish
