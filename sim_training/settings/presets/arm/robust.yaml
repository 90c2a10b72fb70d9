# Control learns from keypoints, for any view of any room. This takes hours.
random_cameras:
  views: mixed
all:
  scene: random
  env: {count: 16, max_steps: 50, steps_after_success: 1, plain: 0.2}
  demos:
    episodes: 3000
    stills: 6500
    max_steps: 30
    noise: 0.6
    aim_noise: 0.07
    gripper_noise: 0.02
    relabel: true
  batch: {sequences: 64, expert_sequences: 0, length: 32, reuse: 10, cached: 200, any_camera: true}
  schedule:
    autoencoder_updates: 18000
    control_updates: 600
    steps: 192000
    steps_per_update: 64
    freeze_autoencoder: true
  evaluation: {every: 32000, episodes: 96}
  augment: {contrast: 0.15, brightness: 0.05}
  tcn: {gap: 5}
  autoencoder:
    width: 96
    depth: 3
    decoder_width: 64
    decoder_depth: 1
    clip_length: 1
    batch: 64
    mask_ratio: 0.75
    decoded: 0.25
    state_weight: 10
    keypoint_weight: 8
    keypoints: 12
    summary: true
    optimiser: {lr: 3e-3, warmup: 30, anneal: 0.9, eps: 1e-8, clip: 10, decay: 1e-4, muon: true}
  world_model:
    width: 96
    depth: 1
    heads: 2
    deter: 256
    hidden: 256
    variables: 16
    classes: 16
    action_padding: 0
    mlp: {width: 256, depth: 2}
    kl_weight: 0.1
    feature_weight: 0.1
    reward_weight: 10
    state_weight: 50
    optimiser: {lr: 2e-3, warmup: 30, anneal: 0.7, clip: 20, decay: 1e-4, muon: true}
  behaviour:
    mlp: {width: 256, depth: 2}
    horizon: 8
    starts: 0.05
    bc_weight: 3
    actor_optimiser: {lr: 2e-3, anneal: 0.7, clip: 10, muon: true}
    critic_optimiser: {lr: 5e-4}
