"""NOSMOG's adversarial feature augmentation."""

from collections.abc import Callable

import torch
from torch import Tensor

from .noise import uniform_noise
from .sparse import fast_dtype

_STEPS = 5
ADVERSARIAL_WEIGHT = 0.1
"""Of the loss on perturbed features, beside the loss on clean ones."""


def adversarial_shift(h: Tensor, weight: Tensor, loss: Callable[[Tensor], Tensor], epsilon: float) -> Tensor:
    """delta W: what the worst change of at most `epsilon` to each feature adds to the first layer's output.

    h: that output [B, width]. weight: W [inputs, width]. loss: from such an output to the batch's loss.
    Starting at random, five times: delta <- clip(delta + epsilon / 4 * sign(d loss / d delta)).
    """
    dtype = fast_dtype(h.device)
    scaled = (epsilon * weight).to(dtype)
    fixed = scaled.detach()
    delta = uniform_noise((len(h), len(weight)), h.device, dtype).clone()  # in units of epsilon
    for _ in range(_STEPS):
        shifted = (h.detach() + delta @ fixed).requires_grad_()
        (gradient,) = torch.autograd.grad(loss(shifted), shifted)
        delta.add_((gradient.to(dtype) @ fixed.T).sign_(), alpha=0.25).clamp_(-1, 1)
    return (delta @ scaled).float()
