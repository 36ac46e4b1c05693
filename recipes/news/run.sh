#!/usr/bin/env bash
# News: Table 5 of the JSD paper, and the GCN poster's unconditional curves.
source "$(dirname "$0")/../without_source.sh"
default_rows mle,emnlp_gcn_nucleus \
  "$(echo mle jsd{,_last} emnlp_{mle,gcn_nucleus,cooling,reverse_{mle,cooling}} | tr ' ' ,)"

corpus news
prepare --train ../news/train.txt --valid ../news/valid.txt --test ../news/test.txt --tokenizer space
jsd_papers_table 2 2000

BIN=../bin_emnlp
corpus emnlp2017
prepare --train ../emnlp2017/train.txt --valid ../emnlp2017/valid.txt --test ../emnlp2017/test.txt \
  --tokenizer space
LSTM+=(--max-valid-steps 16)
TUNE=("${LSTM[@]}" --finetune-from-model emnlp_disc/checkpoint_best.pt --lr 0.0002 --disc-warmup 0
  --max-update "$(scaled 2 100 20000)")
tuned_mle emnlp_mle 8 0.006
model emnlp_disc "${LSTM[@]}" --criterion gcn_cooperative --gcn-freeze-generator \
  --finetune-from-model emnlp_mle/checkpoint_best.pt --max-epoch "$(scaled 1 1 4)"
model emnlp_gan "${TUNE[@]}" --criterion discrete_gan
model emnlp_coldgan "${TUNE[@]}" --criterion coldgan
model emnlp_selfgan "${TUNE[@]}" --criterion selfgan
for proposal in generator nucleus mcts; do
  model "emnlp_gcn_$proposal" "${TUNE[@]}" --criterion gcn_cooperative --gcn-proposal "$proposal"
done
TEMPERATURES=$(scaled "0.5 1" "0.6 0.7 0.8 0.9 1" "0.5 0.6 0.7 0.8 0.9 1 1.1")
row emnlp_mle emnlp_mle/checkpoint_best.pt --temperatures $TEMPERATURES 0.65 0.75
for name in emnlp_{gan,coldgan,selfgan,gcn_{generator,nucleus,mcts}}; do
  row "$name" "$name/checkpoint_last.pt" --temperatures $TEMPERATURES
done
cooling_rows emnlp_ "0.97 1" "0.66 0.74" 300 --batch-size "$(shared 32)"
finish
