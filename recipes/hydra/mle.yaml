# @package _group_
# fairseq-hydra-train --config-dir recipes/hydra --config-name mle task.data=bin
common: {user_dir: fairseq_coopgan}
task: {_name: coopgan, data: '???'}
model: {_name: coopgan_lstm, decoder_embed_dim: 128, decoder_hidden_size: 128}
criterion: {_name: cross_entropy}
optimizer: {_name: coopgan_adam}
lr_scheduler: {_name: fixed}
optimization: {lr: [0.005], max_epoch: 6}
dataset: {batch_size: 64}
checkpoint: {save_dir: mle, no_epoch_checkpoints: true}

# Hydra would otherwise move to a new folder, where relative paths and resuming fail.
hydra: {run: {dir: .}, output_subdir: null}
