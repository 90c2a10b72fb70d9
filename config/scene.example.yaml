# A lab's scene, as changes to the `random` one. Leave out what you don't know, and it stays random.
#   mvmwm scene config/scene.example.yaml
# Lengths are in metres, angles in degrees, and [a, b] is a range that each episode draws from.
table:
  colour: [170, 130, 90]
  patterns: [wood, plain]
  contrast: [0.1, 0.3]
  reach: [0.9, 1.0]  # from the robot's base to the far edge
  width: [1.1, 1.3]
backdrop:
  colour: [225, 225, 220]
cups:
  target: [40, 80, 200]
  size: [0.95, 1.05]  # times 8 cm across and 10.6 cm tall
clutter:
  count: [0, 3]
light:
  shadows: 0.8  # the part of the episodes that have them
camera:  # seen from the middle of the workspace; azimuth 0 faces the robot, positive is to its left
  azimuth: [20, 45]
  elevation: [25, 40]
  distance: [1.1, 1.4]
