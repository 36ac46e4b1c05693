#!/usr/bin/env bash
# COCO captions: MLE, JSD, MCTS with its controls, and GCN with each proposal.
source "$(dirname "$0")/common.sh"
LSTM=(--arch coopgan_lstm --batch-size 64)
GCN=("${LSTM[@]}" --criterion gcn_cooperative --finetune-from-model mle/checkpoint_best.pt)

row() {
  decode "$@" --num-samples "${SAMPLES:-5000}"
  score "$1" --refs bin/references/test.txt --train bin/references/train.txt
}

once prepare coopgan prepare --train "$DATA"/standin_train.words.txt* \
  --test "$DATA"/realtest_coco.words.txt* --tokenizer word --out bin
train mle "${LSTM[@]}" --criterion cross_entropy --lr 0.005 --max-epoch 6
train jsd "${LSTM[@]}" --criterion jsd_empirical --lr 0.005 --max-epoch 5 \
  --valid-rows 5000 --save-interval-updates 212
train disc "${GCN[@]}" --gcn-freeze-generator --max-epoch 4

row jsd_sample jsd/checkpoint_best.pt
for temperature in 1 0.6 0.4 0.35 0.3; do
  row "mle_t$temperature" mle/checkpoint_best.pt --temperature "$temperature"
done
row mcts disc/checkpoint_best.pt --search mcts
row mcts_constant disc/checkpoint_best.pt --search mcts --disc-constant

# 200 updates of warm-up, then 1,000 of the generator.
for proposal in generator nucleus mcts; do
  for batch in 8 64; do
    name=gcn_${proposal}_$batch
    train "$name" "${GCN[@]}" --gcn-proposal "$proposal" --lr 0.0002 --batch-size "$batch" \
      --batch-size-valid 64 --max-update 1200
    row "${name}_sample" "$name/checkpoint_last.pt"
  done
done
