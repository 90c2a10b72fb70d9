# These networks are small, and get all the help that a simulator can give.
all:
  batch: {any_camera: true}
  autoencoder:
    stem: [16, 32, 48, 96]
    width: 96
    depth: 2
    decoder_width: 64
    decoder_depth: 1
    clip_length: 2
    batch: 32
    mask_ratio: 0.75
    decoded: 0.25
    optimiser: {lr: 3e-3, warmup: 30, anneal: 0.8, eps: 1e-8, clip: 2, muon: true}
  world_model:
    width: 64
    depth: 1
    heads: 2
    channels: 16
    deter: 256
    hidden: 256
    variables: 16
    classes: 16
    action_padding: 0
    mlp: {width: 256, depth: 2}
    kl_weight: 0.1
    reward_weight: 10
    optimiser: {lr: 2e-3, warmup: 30, anneal: 0.7, clip: 20, muon: true}
  behaviour:
    mlp: {width: 256, depth: 2}
    horizon: 8
    starts: 0.125
    bc_weight: 3
    actor_optimiser: {lr: 2e-3, anneal: 0.7, clip: 10, muon: true}
    critic_optimiser: {lr: 5e-4}
rl:
  demos: {max_steps: 30}
  batch: {sequences: 24, length: 16}
  schedule: {autoencoder_updates: 2500, control_updates: 800, steps: 8000, freeze_autoencoder: true}
  evaluation: {every: 4000, episodes: 48}
rl tokens:
  batch: {reuse: 4, cached: 32}
  world_model: {feature_weight: 0.1, decoded: 0.25}
rl mae:
  frozen: {image_size: 112}  # That is a quarter of the work, and still gives 7 x 7 tokens.
bc:
  batch: {sequences: 64, reuse: 8, cached: 200}
  schedule: {autoencoder_updates: 1500, control_updates: 3000}
mujoco:
  env: {max_steps: 40}
  tcn: {gap: 5}
mujoco rl:
  env: {steps_after_success: 1}
  demos: {episodes: 3000, noise: 0.6, aim_noise: 0.07, gripper_noise: 0.02, relabel: true}
  batch: {expert_sequences: 0}
  world_model: {state_weight: 50}
mujoco rl masked:
  autoencoder: {state_weight: 4, keypoint_weight: 0.5}
rlbench:
  demos: {episodes: 100}
