#!/usr/bin/env bash
# Synthetic data: Table 1 and Figures 1 to 4 of the JSD paper.
source "$(dirname "$0")/../without_source.sh"
OTHERS=$(echo gcn_{generator,nucleus,mcts,smc} {discrete,rml}_gan {self,cold,mali}gan seqgan_blind)
default_rows mle20,jsd20,jsd20_pretrained,leakgan20,jsd40_n2,maligan \
  "$(echo {mle,seqgan,rankgan,leakgan}20 leakgan20_sharpened jsd20{,_last,_pretrained,_n{2,16,128,256,512}} \
    $OTHERS tuned cooling mle40 jsd40{,_last} | tr ' ' ,)"
SAMPLES=$(scaled 50 10000 100000)
COOLING=$(scaled "0.5 1" "0.1 0.2 0.3 0.4 0.5 0.6 0.7 0.8 0.9 1" "0.1 0.2 0.3 0.4 0.5 0.6 0.7 0.8 0.9 1")
COMMON=("${LSTM[@]}")

# papers_rows LENGTH WIDTH JSD_RATE JSD_UPDATES MLE_EPOCHS. The generator is as wide as the oracle.
papers_rows() {
  local oracle=../oracle$1/oracle.npz mle=mle$1/checkpoint_last.pt updates n
  corpus "oracle$1"
  BIN=../bin$1 updates=$(scaled 4 "$4" $((2 * $4)))
  prepare --train "../oracle$1/train.txt" --valid "../oracle$1/valid.txt" \
    --test "../oracle$1/test.txt" --tokenizer space --fixed-length "$1"
  LSTM=("${COMMON[@]}" --decoder-embed-dim "$2" --decoder-hidden-size "$2" --valid-oracle "$oracle")
  SCORING=(--split test --seed "$SEED" --oracle "$oracle")
  local jsd=("${LSTM[@]}" --criterion jsd_empirical --batch-size "$(shared "$(scaled 256 256 512)")"
    --lr-scheduler polynomial_decay --validate-interval 9999 --save-interval 9999
    --save-interval-updates "$(scaled 2 300 150)")

  model "mle$1" "${LSTM[@]}" --criterion cross_entropy --lr 0.01 --max-epoch "$(scaled 2 "$5" 20)" \
    --best-checkpoint-metric nll_oracle --validate-interval 2 --save-interval 2
  row "mle$1" "$mle" --temperatures $COOLING
  rollout_gans "$1" "$mle" 0.01 0.002
  model "jsd$1" "${jsd[@]}" --lr "$3" --total-num-update "$updates" --max-update "$updates"
  row_and_control "jsd$1" "jsd$1/checkpoint_best.pt" "$mle"
  row_and_control "jsd$1_last" "jsd$1/checkpoint_last.pt" "$mle"

  # Figures 3 and 4, and the start from MLE: shorter runs, except at full size.
  updates=$(scaled 4 1200 $((2 * $4)))
  jsd+=(--lr 0.02 --total-num-update "$updates" --max-update "$updates")
  model "jsd$1_pretrained" "${jsd[@]}" --finetune-from-model "$mle"
  row "jsd$1_pretrained" "jsd$1_pretrained/checkpoint_last.pt"
  for n in 2 16 128 256 512; do
    model "jsd$1_n$n" "${jsd[@]}" --jsd-n "$n"
    row "jsd$1_n$n" "jsd$1_n$n/checkpoint_last.pt"
  done
}

papers_rows 20 32 0.012 8100 20

# The criterions that the paper does not have, with a D that starts as a copy of the generator.
START=("${LSTM[@]}" --finetune-from-model mle20/checkpoint_last.pt --max-valid-steps 8)
TUNE=("${START[@]}" --finetune-from-model disc/checkpoint_last.pt --lr 0.001 --disc-warmup 0
  --max-update "$(scaled 2 60 2000)")
model disc "${START[@]}" --criterion gcn_cooperative --gcn-freeze-generator \
  --max-update "$(scaled 2 300 300)"
for proposal in generator nucleus mcts smc; do
  model "gcn_$proposal" "${TUNE[@]}" --criterion gcn_cooperative --gcn-proposal "$proposal"
done
for name in discrete_gan rml_gan selfgan coldgan maligan; do
  model "$name" "${TUNE[@]}" --criterion "$name"
done
# The control for the roll-out methods: D never learns, so every reward is 1/2.
model seqgan_blind "${START[@]}" --criterion seqgan --disc-dim 1 --disc-lr 0 --disc-warmup 0 \
  --rollouts 1 --lr 0.01 --max-update "$(scaled 2 60 195)"
for name in $OTHERS; do row "$name" "$name/checkpoint_last.pt"; done

# Sequence cooling, against an MLE model that is regularised, as the paper's is not.
tuned_mle tuned 10 0.02 --dropout 0.2 --weight-decay 0.1
# Its text has few common phrases, and the defaults only match the MLE model here.
cooling_model cooling tuned/checkpoint_best.pt 300 --lr 0.004 --cooling-temperature 0.45 \
  --cooling-discount 0.95 --cooling-mle-weight 0 --cooling-phrase-weight 0
row tuned tuned/checkpoint_best.pt --temperatures $COOLING
row cooling cooling/checkpoint_last.pt --temperatures 1 1.3

SAMPLES=$(scaled 50 2000 100000)
papers_rows 40 64 0.02 3600 6
finish
