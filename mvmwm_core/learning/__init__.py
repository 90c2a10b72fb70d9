"""The three updates (representation, world model, behaviour), and export."""
