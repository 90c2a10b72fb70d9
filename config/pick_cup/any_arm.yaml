# The second stage of `make policy`: a longer `adapt`, to the whole `random` scene.
preset: adapt
env: {plain: 0.15}
demos: {stills: 1400, episodes: 500}
batch: {sequences: 48, reuse: 8}
schedule: {autoencoder_updates: 2000, control_updates: 200, steps: 40000}
evaluation: {every: 100000, episodes: 8, final_episodes: 200}
autoencoder: {batch: 64, optimiser: {lr: 8e-4}}
