# Learning in imagination by itself: no demos, no cloning and no relabelling.
#   mvmwm train --config config/imagination_only.yaml --out runs/imagination
preset: cpu
views: fixed
demos:
  episodes: 0
  relabel: false
env:
  max_steps: 40
schedule:
  random_episodes: 400
  autoencoder_updates: 800
  control_updates: 300
  steps: 16000
evaluation:
  every: 2000
  episodes: 16
  final_episodes: 48
augment:
  contrast: 0
  brightness: 0
world_model:
  bc_weight: 0
  discount: 0.95
behaviour:
  bc_weight: 0
  starts: 0.5
  target_every: 20
  entropy_weight: 1.0e-3
  actor_optimiser:
    lr: 3.0e-4
