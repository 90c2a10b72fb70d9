# These networks are tiny, to try the plumbing in under a minute.
all:
  env: {count: 2, max_steps: 12}
  demos: {episodes: 4, max_steps: 20}
  batch: {sequences: 3}
  schedule: {autoencoder_updates: 20, control_updates: 10}
  evaluation: {every: 80, episodes: 2, final_episodes: 2}
  tcn: {gap: 5}
  autoencoder:
    stem: [4, 4, 8, 8]
    width: 16
    depth: 1
    decoder_width: 16
    decoder_depth: 1
    batch: 2
    optimiser: {lr: 3e-3, warmup: 2}
  world_model:
    width: 16
    depth: 1
    channels: 2
    deter: 32
    hidden: 32
    variables: 4
    classes: 4
    mlp: {width: 32, depth: 1}
  behaviour: {mlp: {width: 32, depth: 1}, horizon: 4}
rl:
  batch: {expert_sequences: 1, length: 8}
  schedule: {steps: 160}
mae rl:
  frozen: {image_size: 112}
