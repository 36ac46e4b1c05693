#!/usr/bin/env bash
# COCO captions: Table 3 of the JSD paper, then sequence cooling, GCN and the searches from the same MLE model.
source "$(dirname "$0")/../without_source.sh"
default_rows rankgan,reverse_cooling,smc_odds all

corpus coco
prepare --train ../coco/train.txt --test ../coco/test.txt --tokenizer space
[ "$SCALE" = smoke ] || COOLING+=" 0.85 0.95"
jsd_papers_table 8 2000
cooling_rows "" "1 1.05" "0.82 0.87 0.93" 600

GCN=("${LSTM[@]}" --criterion gcn_cooperative)
model disc "${GCN[@]}" --gcn-freeze-generator --finetune-from-model mle/checkpoint_best.pt \
  --max-epoch "$(scaled 1 2 4)"
for proposal in generator nucleus mcts smc; do
  model "gcn_$proposal" "${GCN[@]}" --gcn-proposal "$proposal" --lr 0.0002 --disc-warmup 0 \
    --finetune-from-model disc/checkpoint_best.pt --max-update "$(scaled 2 100 5000)"
  row "gcn_$proposal" "gcn_$proposal/checkpoint_last.pt"
done

row mcts disc/checkpoint_best.pt --search mcts
row mcts_constant disc/checkpoint_best.pt --search mcts --option disc_constant=true
row smc disc/checkpoint_best.pt --search smc
row smc_odds disc/checkpoint_best.pt --search smc --option smc_potential=odds
row rerank disc/checkpoint_best.pt --search rerank
row ebm disc/checkpoint_best.pt --search rerank --option rerank_by=ebm
finish
