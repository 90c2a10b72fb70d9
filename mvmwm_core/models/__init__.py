"""The networks, and the losses by which backbones learn by themselves.

Axes: B batch, T time, V views, P patches of an image, N tokens, D channels, A action, and S the
side of an image. Batch comes first, then time. Images are (..., S, S, 3).
"""
