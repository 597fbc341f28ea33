seed: 42
model: {features: 16, hidden: 32, classes: 4, lr: 0.003}
data: {features: 16, classes: 4, train_size: 640, test_size: 128, batch_size: 16}
trainer:
  accelerator: cpu
  devices: 1
  strategy: ddp
  max_epochs: 3
  log_every_n_steps: 5
