"""The networks.

Axes: B batch, T time, V views, P patches of a picture, N tokens, D channels, A action, and S the
side of a picture. Batch comes first, then time. Pictures are (..., S, S, 3).
"""
