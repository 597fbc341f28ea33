model:
  model_type: gpt2
  vocab_size: 64
  n_positions: 32
  n_embd: 32
  n_layer: 2
  n_head: 2
  bos_token_id: 0
  eos_token_id: 0
data:
  train: {samples: 1024, length: 16}
  eval: {samples: 64, length: 16}
training:
  seed: 42
  use_cpu: true
  ddp_backend: gloo
  ddp_find_unused_parameters: false
  max_steps: 60
  per_device_train_batch_size: 8
  learning_rate: 0.005
  save_steps: 20
  logging_steps: 5
  report_to: none
