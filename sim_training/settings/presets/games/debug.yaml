# These networks are tiny, to try the plumbing in under a minute.
all:
  env: {max_steps: 20}
  batch: {sequences: 4, length: 8}
  schedule: {random_episodes: 2, control_updates: 10, steps: 80}
  evaluation: {every: 80, episodes: 1, final_episodes: 1}
  world_model: {channels: 2, deter: 32, hidden: 32, variables: 4, mlp: {width: 32, depth: 1}}
  behaviour: {mlp: {width: 32, depth: 1}, horizon: 4}
