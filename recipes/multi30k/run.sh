#!/usr/bin/env bash
# A Transformer made by stock fairseq, then given a discriminator, searched, tuned and exported.
source "$(dirname "$0")/../with_source.sh"
[ -n "$DATA" ] && [ "$SCALE" = cpu ] || fail "this recipe has only --scale cpu, and needs --data"
default_rows all all
[ ! -d "$DATA/multi30k" ] || DATA=$DATA/multi30k
BIN=bin BASELINE=(stock stock/checkpoint_best.pt) LENGTH=60 REFERENCES=$DATA/test_2016_flickr.en.gz

# Stock tools only, down to the checkpoint.
once pieces python -c '
import gzip, sys, sentencepiece
names = [f"{split}.{language}" for split in ("train", "val", "test_2016_flickr") for language in ("de", "en")]
texts = {name: gzip.open(f"{sys.argv[1]}/{name}.gz", "rt", encoding="utf-8").readlines() for name in names}
sentencepiece.SentencePieceTrainer.train(sentence_iterator=iter(texts["train.de"] + texts["train.en"]),
    model_prefix="pieces", vocab_size=4000, model_type="bpe", character_coverage=1)
split = sentencepiece.SentencePieceProcessor("pieces.model").encode_as_pieces
for name, lines in texts.items():
    open(name, "w", encoding="utf-8").writelines(" ".join(split(line)) + "\n" for line in lines)' "$DATA"
once preprocess fairseq-preprocess -s de -t en --trainpref train --validpref val \
  --testpref test_2016_flickr --joined-dictionary --destdir bin
once stock fairseq-train bin --arch transformer --share-all-embeddings \
  --{en,de}coder-{layers=2,embed-dim=128,ffn-embed-dim=256,attention-heads=4,normalize-before} \
  --dropout 0 --optimizer adam --adam-betas '(0.9, 0.98)' --lr 0.003 --lr-scheduler inverse_sqrt \
  --warmup-updates 200 --max-tokens 1500 --max-epoch 4 --no-epoch-checkpoints --num-workers 0 \
  --seed "$SEED" --log-format json --save-dir stock

TUNE=(--arch transformer --max-tokens 1500 --valid-rows 300 --lr 0.00005 --max-update 100)
model disc "${TUNE[@]}" --criterion gcn_cooperative --gcn-freeze-generator \
  --finetune-from-model stock/checkpoint_best.pt --max-update 300
model gcn "${TUNE[@]}" --criterion gcn_cooperative --finetune-from-model disc/checkpoint_best.pt
model jsd "${TUNE[@]}" --criterion jsd_empirical --finetune-from-model stock/checkpoint_best.pt

row stock stock/checkpoint_best.pt
row stock_searched disc/checkpoint_best.pt --search mcts
row stock_searched_constant disc/checkpoint_best.pt --search mcts --disc-constant
row gcn gcn/checkpoint_last.pt
row jsd jsd/checkpoint_last.pt
if begin_row exported exported/model.pt; then
  train gcn
  once exported coopgan export gcn/checkpoint_last.pt --out exported
  row exported exported/model.pt
fi
finish
