defaults:
  - model: mlp
  - optimizer: sgd
  - _self_

output_dir: ???
seed: 42
epochs: 3
batch_size: 16
log_every: 5
save_on_sigterm: false
data:
  features: 8
  samples: 640

hydra:
  run:
    dir: ${output_dir}/logs/rank${oc.env:RANK}
