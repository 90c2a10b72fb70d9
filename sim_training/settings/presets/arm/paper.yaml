# The paper's numbers are the defaults, so this preset changes nothing.
