preset: debug
env: {count: 1, image_size: 16, max_steps: 4}
demos: {episodes: 1, max_steps: 4}
batch: {sequences: 1, length: 4}
schedule: {autoencoder_updates: 2, control_updates: 2, steps: 16}
evaluation: {every: 16, episodes: 1, final_episodes: 1}
autoencoder: {stem: [2, 2, 2], width: 4, decoder_width: 4, heads: 1}
world_model: {width: 4, heads: 1, deter: 4, hidden: 4, variables: 2, classes: 2, action_padding: 0, mlp: {width: 4}}
behaviour: {mlp: {width: 4}}
