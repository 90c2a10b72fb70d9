# The second stage of `make policy`: a longer `adapt`, to the whole `random` scene.
preset: adapt
env: {plain: 0.3}
demos: {stills: 950, episodes: 500}
batch: {sequences: 48, reuse: 8}
schedule: {autoencoder_updates: 1300, control_updates: 300, steps: 16000}
evaluation: {every: 100000, episodes: 8, final_episodes: 200}
autoencoder: {batch: 64, optimiser: {lr: 8e-4}}
world_model: {bc_logit_weight: 5}
behaviour: {bc_weight: 30, bc_logit_weight: 5}
