# The defaults that depend on the kind of run. The config classes have all the others.
#
# Here and in each preset, a section applies to the runs that have all the traits in its name:
#   all                             every run
#   arm, game                       the kind of task
#   mujoco, rlbench, dmc, atari     the simulator
#   random_cameras, fixed_cameras   the set-up viewpoint_robust, or either of the others
#   rl, bc                          the learner
#   tokens, pixels                  what the world model reads
#   masked, frozen                  the kind of backbone
# The names of the run's method, preset and task are traits too. A key that a method lacks passes
# it by. No two sections of a preset give one run the same key, so their order does not matter.

arm:
  env: {previous_action: measured}
arm fixed_cameras:
  views: fixed
  augment: {contrast: 0, brightness: 0}
  autoencoder: {shared_views: false}
arm fixed_cameras rl:
  demos: {episodes: 50}
  schedule: {steps: 302000}

# This is the paper's experiment in imitation.
bc:
  env: {steps_after_success: 0}
  demos: {max_steps: 75}
  batch: {sequences: 256, expert_sequences: 0, length: 1}
  schedule: {control_updates: 10000, steps: 0}
  evaluation: {final_episodes: 500}
  autoencoder: {optimiser: {decay: 1e-4}}
  world_model: {latent: gaussian, objective: none, optimiser: {decay: 1e-4}}
bc mujoco:
  tcn: {gap: 5}

# These are Dreamer's networks and optimisers, which VCD takes unchanged.
game pixels: &dreamer
  world_model:
    deter: 200
    hidden: 200
    variables: 30
    action_padding: 0
    mlp: {width: 400, depth: 2}
    kl_balance: null
    kl_min: 3
    kl_max: 1e6
    optimiser: {lr: 6e-4, eps: 1e-7, decay: 0}
  behaviour:
    mlp: {width: 400, depth: 3}
    entropy_weight: 0
    target_every: 1
    actor_optimiser: {lr: 8e-5, eps: 1e-7, decay: 0}
    critic_optimiser: {lr: 8e-5, eps: 1e-7, decay: 0}
arm pixels paper: *dreamer
arm pixels gpu: *dreamer

game:
  cameras: [front]
  views: fixed
  env: {count: 1, image_size: 64, max_steps: 27000}
  demos: {episodes: 0}
  batch: {sequences: 50, expert_sequences: 0}
  schedule: {random_episodes: 5, control_updates: 100}
  evaluation: {every: 50000, episodes: 10, final_episodes: 10}
  augment: {contrast: 0, brightness: 0}
  world_model: {bc_weight: 0}
  behaviour: {bc_weight: 0}
dmc:
  env: {action_repeat: 2}
  schedule: {steps: 2500000, steps_per_update: 5}
  behaviour: {distribution: tanh_normal, action_noise: 0.3}
atari:
  env: {action_repeat: 4}
  schedule: {steps: 1250000, steps_per_update: 3}
  world_model: {kl_weight: 0.1, kl_min: 0.3}  # This is Dreamer's 3, times the weight.
  behaviour: {horizon: 10, action_noise: 0.1}
