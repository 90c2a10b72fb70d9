# Dreamer's numbers are the defaults for games, so this preset changes nothing.
