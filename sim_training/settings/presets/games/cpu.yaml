# These networks are small, and are tuned on dmc/cartpole-balance alone.
all:
  env: {action_repeat: 4}
  batch: {sequences: 24, length: 12}
  schedule: {control_updates: 200, steps: 7500, steps_per_update: 3}
  evaluation: {every: 1500, episodes: 2, final_episodes: 4}
  world_model:
    channels: 8
    deter: 128
    hidden: 128
    variables: 16
    mlp: {width: 128, depth: 2}
    discount: 0.97
    kl_weight: 0.1
    kl_balance: 0.8
    kl_min: 0.01
    reward_weight: 50
    optimiser: {lr: 2e-3, warmup: 30, anneal: 0.5, muon: true}
  behaviour:
    mlp: {width: 128, depth: 2}
    distribution: truncated_normal
    action_noise: 0.1
    horizon: 12
    starts: 0.4
    entropy_weight: 1e-3
    actor_optimiser: {lr: 1e-3, anneal: 0.5, muon: true}
    critic_optimiser: {lr: 1e-3, muon: true}
# These tasks start at their goal, so most of a long episode would show a pole that has fallen.
dmc/cartpole-balance: &balancing
  env: {max_steps: 60}
  schedule: {random_episodes: 20}
dmc/cartpole-balance_sparse: *balancing
