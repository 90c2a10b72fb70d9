# These are the paper's networks and batches, with cheaper updates and the simulator's help.
all:
  autoencoder: {decoded: 0.25}
  behaviour: {starts: 0.25}
tokens:
  batch: {reuse: 4, cached: 32}
  world_model: {decoded: 0.25}
rl:
  demos: {max_steps: 30}
  schedule: {steps: 100000}
mujoco:
  env: {count: 16, max_steps: 40}
  tcn: {gap: 5}
mujoco rl:
  env: {steps_after_success: 1}
  demos: {episodes: 3000, noise: 0.6, aim_noise: 0.07, gripper_noise: 0.02, relabel: true}
  world_model: {state_weight: 30}
mujoco rl masked:
  autoencoder: {state_weight: 2, keypoint_weight: 0.5}
rlbench:
  demos: {episodes: 100}
