# Every threshold, at its default. Copy this file, keep what you change, and pass it as
# `params:=FILE`. Times are seconds and lengths metres.

/**/arm:
  ros__parameters:
    policy_timeout: 1.0     # Silence of the policy node that halts.
    start_timeout: 5.0      # Longest wait for the policy node to hear of a start.
    step_timeout: 2.0       # Longest wait for a step; a later one is old.
    robot_timeout: 0.5      # Silence of the robot's state that halts.
    move_timeout: 5.0       # Longest time to plan, move and settle.
    gripper_timeout: 4.0    # Longest time to open or close.
    recover_timeout: 20.0   # Longest time to recover from a reflex.
    clock_jump: 1.0         # A jump of the wall clock that halts.
    oversized_step: 0.1     # A step past this halts; a shorter one is clamped.
    off_course: 0.02        # Distance from the commanded path that halts.
    home_tolerance: 0.01    # How near the start pose is near enough.
    held_gap: 0.001         # A closed gripper wider than this holds something.
    lift_margin: 0.03       # Added to the lift that ends a task's episode.
    carried: 0.05           # Letting go this far from the grip is placing.
    oversized_turn: 0.5     # Radians. A turn past this halts; less is clamped.
    off_turn: 0.1           # Radians from the commanded turn that halt.
    still_speed: 0.03       # Joint speed, rad/s, under which the arm has settled.
    stalled_steps: 3        # Steps in a row that halt if they have no path, or are short and move nothing.
    joint_step: 0.35        # Radians that one step may turn a joint, with MoveIt.
    gripper: franka_gripper # The gripper driver's node; fr3_gripper in old releases.

/**/policy:
  ros__parameters:
    camera_timeout: 1.0     # Time without a usable frame that halts.
    camera_latency: 0.15    # A frame is taken to be at least this old. A longer delay is measured.
    trust_stamps: true      # Believe a stamp that makes a frame older than that, by up to 5 s.
    dark_level: 12.0        # Mean brightness, of 255, under which a frame is dark.
    surprise_limit: 1.0     # Surprise that halts; 1 is as calibrated at export.
    threads: 1              # For inference. More can starve the robot's 1 kHz control loop.

/**/camera:
  ros__parameters:
    profile: 640x480x30     # Width, height and frames a second.

/**/recorder:
  ros__parameters:
    folder: ""              # By default ~/.ros/mvmwm/recordings.
    max_gigabytes: .inf     # If set, recording stops when the folder holds this much.
