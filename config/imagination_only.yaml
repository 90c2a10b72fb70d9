# Learning in imagination by itself: no demos, no cloning and no relabelling.
#   mvmwm train --config config/imagination_only.yaml --out runs/imagination
preset: cpu
views: fixed
env:
  max_steps: 80
demos:
  episodes: 0
  relabel: false
schedule:
  random_episodes: 500
  autoencoder_updates: 1200
  control_updates: 0
  steps: 36000
evaluation:
  every: 6000
  episodes: 24
  final_episodes: 48
augment:
  contrast: 0
  brightness: 0
world_model:
  bc_weight: 0
  discount: 0.9
  kl_weight: 0.5
behaviour:
  bc_weight: 0
  starts: 0.33
  horizon: 6
  target_every: 20
  entropy_weight: 0.03
  actor_optimiser:
    lr: 5.0e-4
    anneal: 0.5
    muon: false
