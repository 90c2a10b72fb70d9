"""From a run to a checked and calibrated bundle."""
