# What belongs to your lab. Copy this file, measure, and pass it as `site:=FILE`.
# Every key is required. Lengths are metres in the robot base frame (fr3_link0): x forward, z up.
# Where the policy has a limit too, the stricter one wins.

# The table top. It goes into MoveIt's planning scene, and the tool point stays 2 cm above it.
# The shipped policy was trained with the robot's base standing on the table, which is 0.
table_height: 0.0

# Where the tool point, between the fingertips, may go. The hand reaches about 10 cm to each side
# of it and the arm further, so leave that room to any obstacle. The box must hold the policy's
# start, which for pick_cup is (0.529, 0, 0.360).
# take_umbrella_out needs a top of 0.50, and a policy from RLBench one of 0.73.
safe_box:
  low: [0.30, -0.34, 0.03]
  high: [0.74, 0.34, 0.42]

# The longest step on each axis.
max_step: 0.03

# The part of the joints' speed and acceleration limits to use, from 0.05 to 1. Start low.
speed: 0.2

# Newtons, up to 70. A Franka Hand is reported to grip with at least 30, whatever this says.
grip_force: 15
