# What belongs to your lab. Copy this file, measure, and pass it as `site:=FILE`.
# Every key but the last is required.
# Lengths are metres in the robot base frame (fr3_link0): x forward, z up.
# Where the policy has a limit too, the stricter one wins.

# The table top. It goes into MoveIt's planning scene, and the tool point stays 2 cm above it.
# It is 0 when the robot's base stands on the table. A height that the policy wasn't trained for
# is refused: pick_cup takes -0.03 to 0.03, and the other shipped policies -0.01 to 0.01.
table_height: 0.0

# Where the tool point, between the fingertips, may go. The hand reaches about 10 cm to each side
# of it and the arm further, so leave that room to any obstacle. The box must hold the policy's
# start, which for pick_cup is (0.529, 0, 0.360).
# take_umbrella_out needs a top of 0.50, and a policy from RLBench one of 0.73. The launch names
# each side on which the box is smaller than the policy's own.
safe_box:
  low: [0.30, -0.34, 0.03]
  high: [0.74, 0.34, 0.42]

# The longest step on each axis. With shorter steps than the policy's, an episode gets more of them.
max_step: 0.03

# The part of the joints' speed and acceleration limits to use, from 0.05 to 1. Start low.
speed: 0.2

# Newtons, up to 70. A Franka Hand is reported to grip with at least 30, whatever this says.
grip_force: 15

# Newtons at the tool above which the arm halts, from 5 to 150. The weight of what it holds counts.
# phone_on_base needs this default. For anything that is easily broken, try 20.
force_limit: 50
