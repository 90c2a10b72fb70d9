"""How the arm node reaches a robot."""
