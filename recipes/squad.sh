#!/usr/bin/env bash
# Question generation with T5-small: MLE, a discriminator, GCN, and beam search against MCTS.
source "$(dirname "$0")/common.sh"
T5=(--arch coopgan_hf --hf-model google-t5/t5-small --batch-size 16 --clip-norm 1 --valid-rows 100
  --log-interval 20)
GCN=("${T5[@]}" --criterion gcn_cooperative)

row() {
  decode "$@" --max-len-b 48
  score "$1" --refs bin/references/test.txt --paired --baseline mle_beam.txt
}

once subset python -c '
import itertools, json, sys, pathlib
from fairseq_coopgan.data.text import read_text
squad, number = json.loads(read_text(pathlib.Path(sys.argv[1]))), itertools.count()
for paragraph in (p for article in squad["data"] for p in article["paragraphs"]):
    paragraph["qas"] = [question for question in paragraph["qas"] if next(number) % 20 == 0]
pathlib.Path("every_20th.json").write_text(json.dumps(squad))' "$DATA"/dev-v1.1.json*
once prepare coopgan prepare --train "$DATA"/du_test-v1.1.json* --test every_20th.json \
  --tokenizer hf:google-t5/t5-small --source 'answer: {answer} context: {context}' \
  --target '{question}' --max-source-length 96 --max-length 48 --out bin

train mle "${T5[@]}" --criterion cross_entropy --lr 0.0005 --lr-scheduler polynomial_decay \
  --warmup-updates 20 --total-num-update 600 --max-update 600 --save-interval-updates 200 \
  --best-checkpoint-metric bleu
train disc "${GCN[@]}" --gcn-freeze-generator --finetune-from-model mle/checkpoint_best.pt \
  --max-update 200
for proposal in mcts generator; do  # the same three minutes for each
  train "gcn_$proposal" "${GCN[@]}" --gcn-proposal "$proposal" --lr 0.00002 \
    --finetune-from-model disc/checkpoint_best.pt --stop-time-hours 0.05
done

row mle_beam mle/checkpoint_best.pt
row mle_mcts disc/checkpoint_best.pt --search mcts
row mle_mcts_constant disc/checkpoint_best.pt --search mcts --disc-constant
row gcn_generator_beam gcn_generator/checkpoint_last.pt
row gcn_mcts_beam gcn_mcts/checkpoint_last.pt
row gcn_mcts_mcts gcn_mcts/checkpoint_last.pt --search mcts
