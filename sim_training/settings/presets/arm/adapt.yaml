# A trained policy adapts briefly to a lab. Its networks and losses come with `init_from`.
random_cameras:
  views: mixed
all:
  init_from: pick_cup
  scene: random
  env: {max_steps: 50, steps_after_success: 1}
  demos:
    episodes: 300
    stills: 400
    max_steps: 30
    noise: 0.6
    aim_noise: 0.07
    gripper_noise: 0.02
    relabel: true
  batch: {sequences: 24, expert_sequences: 0, length: 32, reuse: 4, cached: 200, any_camera: true}
  schedule:
    autoencoder_updates: 600
    control_updates: 100
    steps: 6400
    steps_per_update: 64
    freeze_autoencoder: true
  evaluation: {every: 6400, final_episodes: 100}
  augment: {contrast: 0.15, brightness: 0.05}
  autoencoder:
    clip_length: 1
    batch: 48
    optimiser: {lr: 1e-3, warmup: 30, anneal: 0.9, eps: 1e-8, clip: 10, decay: 1e-4, muon: true}
  world_model:
    optimiser: {lr: 5e-4, warmup: 10, anneal: 0.7, clip: 20, decay: 1e-4, muon: true}
  behaviour:
    actor_optimiser: {lr: 5e-4, warmup: 10, anneal: 0.7, clip: 10, muon: true}
    critic_optimiser: {lr: 5e-4}
