"""What the ranks of `torchrun` share within an update. Alone, each of these does nothing."""

import torch
from torch import Tensor, distributed


def average(tensors: list[Tensor]) -> None:
    """Average in place, by one message. What is not finite on one rank then is so on all."""
    if distributed.is_initialized():
        flat = torch.cat([tensor.flatten() for tensor in tensors])
        distributed.all_reduce(flat)
        parts = flat.div_(distributed.get_world_size()).split([t.numel() for t in tensors])
        torch._foreach_copy_(tensors, [p.view_as(t) for p, t in zip(parts, tensors, strict=True)])


def broadcast_weights(module: torch.nn.Module) -> None:
    """Take the first rank's weights: one seed gives others on another kind of processor."""
    if distributed.is_initialized():
        for tensor in module.state_dict().values():
            distributed.broadcast(tensor, src=0)
