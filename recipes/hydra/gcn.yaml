# @package _group_
# fairseq-hydra-train --config-dir recipes/hydra --config-name gcn task.data=bin
common: {user_dir: fairseq_coopgan}
task: {_name: coopgan, data: '???'}
model: {_name: coopgan_lstm}
criterion: {_name: gcn_cooperative, gcn_proposal: generator, disc_warmup: 200}
optimizer: {_name: coopgan_adam}
lr_scheduler: {_name: fixed}
optimization: {lr: [0.0002], max_update: 1200}
dataset: {batch_size: 64}
checkpoint: {save_dir: gcn, finetune_from_model: mle/checkpoint_best.pt, no_epoch_checkpoints: true}

# Hydra would otherwise move to a new folder, where relative paths and resuming fail.
hydra: {run: {dir: .}, output_subdir: null}
