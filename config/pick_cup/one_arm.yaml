# The scene of the first stage of `make policy`: every arm is put together as in fr3.xml.
arm: {redrawn: 0}
