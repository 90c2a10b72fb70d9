"""What a run is: its config, and the presets, recipes and checks that make one."""
