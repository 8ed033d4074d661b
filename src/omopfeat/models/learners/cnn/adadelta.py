"""The paper's optimiser. PyTorch's allocates at every step, which costs more than the network."""

from collections.abc import Iterable

import torch
from torch import Tensor

_DECAY, _EPSILON = 0.95, 1e-7  # as in Keras


class Adadelta:
    def __init__(self, parameters: Iterable[Tensor], rate: float) -> None:
        self.parameters, self.rate = list(parameters), rate
        # Mean squares of the gradients and the steps, with epsilon already added; and a workspace.
        self.state = [[torch.full_like(p, _EPSILON) for _ in range(3)] for p in self.parameters]

    @torch.no_grad()
    def step(self) -> None:
        for parameter, (gradients, steps, step) in zip(self.parameters, self.state, strict=True):
            assert parameter.grad is not None
            _average(gradients, parameter.grad)
            torch.div(gradients, steps, out=step).rsqrt_().mul_(parameter.grad)
            _average(steps, step)
            parameter.sub_(step, alpha=self.rate)


def _average(squares: Tensor, latest: Tensor) -> None:
    floor = squares.new_full((), (1 - _DECAY) * _EPSILON)
    torch.add(floor, squares, alpha=_DECAY, out=squares).addcmul_(latest, latest, value=1 - _DECAY)
