#!/usr/bin/env bash
# Obama's speeches: Table 4 of the JSD paper.
source "$(dirname "$0")/../without_source.sh"
default_rows jsd_last mle,jsd,jsd_last
SAMPLES=$(scaled 50 1000 5000)

corpus obama
prepare --train ../obama/train.txt --valid ../obama/valid.txt --test ../obama/test.txt \
  --tokenizer space
jsd_papers_table 8 1200
finish
