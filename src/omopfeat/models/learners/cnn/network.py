"""The network in PyTorch, and its training."""

import copy
import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields
from typing import Any

import numpy as np
import torch
from scipy import sparse, special
from torch import Tensor, nn
from torch.nn import functional

from omopfeat.errors import InputError
from omopfeat.evaluation.splits import Flags, Floats, Positions
from omopfeat.extras import one_torch_thread
from omopfeat.models.learners.cnn.adadelta import Adadelta
from omopfeat.models.learners.cnn.step import POOL, Convolution, Layout
from omopfeat.models.workers import check_stop
from omopfeat.study.cnn import CNNSettings

_PATIENCE = 4  # epochs without gain
_SCORED_AT_ONCE = 2048  # rows


class _SparseProduct(torch.autograd.Function):
    """`cells @ filters` in SciPy: faster than PyTorch's at this size, and repeatable on a GPU."""

    @staticmethod
    def forward(context: Any, filters: Tensor, cells: sparse.csr_matrix) -> Tensor:
        context.cells = cells
        return torch.from_numpy(cells @ filters.detach().cpu().numpy()).to(filters)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        [gradient] = gradients
        return torch.from_numpy(context.cells.T @ gradient.cpu().numpy()).to(gradient), None


class Network(nn.Module):
    """The paper's network. Its randomness is its own, since folds train side by side in threads."""

    def __init__(self, layout: Layout, settings: CNNSettings, seed: int) -> None:
        super().__init__()
        self.layout, self.dropout = layout, settings.dropout
        self.random = np.random.default_rng(seed)
        groups, bins, width = layout.group.max() + 1, layout.bin.max() + 1, settings.filters
        inputs, hidden = len(layout.group) * width + len(layout.centres), settings.hidden

        def glorot(fans: int, *shape: int) -> Floats:
            return self.random.uniform(-1, 1, shape) * math.sqrt(6 / fans)

        filters = glorot(bins * (1 + width), groups, bins, width)
        if settings.start == "smooth":
            # Bumps spread over the window: a few thousand people cannot teach each week's weight.
            distance = np.linspace(0, width - 1, bins)[:, None] - np.arange(width)
            filters = np.exp(-(distance**2)) + filters / 10
        self.filters = _parameter(filters)
        self.filter_offsets = _parameter(np.zeros((groups, width)))
        self.weights = _parameter(glorot(inputs + hidden, inputs, hidden))
        self.offsets = _parameter(np.zeros(hidden))
        self.output = _parameter(glorot(hidden + 2, hidden, 2))
        self.output_offsets = _parameter(np.zeros(2))

    def forward(self, X: sparse.csr_matrix) -> Tensor:
        """The two classes' scores, before the softmax."""
        inputs, extras = self.pooled(X)
        if self.training and self.dropout:
            kept = self.random.random(inputs.shape, dtype=np.float32) >= self.dropout
            inputs = inputs * torch.from_numpy(kept / np.float32(1 - self.dropout)).to(inputs)
        hidden = torch.addmm(self.offsets, torch.cat([inputs, extras], dim=1), self.weights)
        return torch.addmm(self.output_offsets, hidden.relu(), self.output)

    def pooled(self, X: sparse.csr_matrix) -> tuple[Tensor, Tensor]:
        """Each row's pooled responses, and its age and sex."""
        groups, bins, width = self.filters.shape
        touched = self.layout.touched(X, groups, bins)
        rows, pools, group = (
            torch.tensor(positions, dtype=torch.int64, device=self.filters.device)
            for positions in (touched.rows, touched.pools, self.layout.group)
        )
        sums = _SparseProduct.apply(self.filters.view(-1, width), touched.cells)  # type: ignore[no-untyped-call]
        # A pool's codes share their offset and ReLU keeps their order, so pooling can come first.
        pooled = sums.new_zeros(X.shape[0], len(group), width)
        pooled[rows, pools] = sums.view(-1, POOL, width).max(dim=1).values
        pooled = (pooled.flatten(1) + self.filter_offsets[group].flatten()).relu()
        return pooled, torch.from_numpy(touched.extras).to(pooled)

    def penalise(self, strength: float) -> None:
        """Add the gradient of a group lasso, which silences the pools that tell nothing."""
        pools, width = len(self.layout.group), self.filters.shape[2]
        assert self.weights.grad is not None
        weights, gradient = (
            array[: pools * width].view(pools, -1)
            for array in (self.weights.data, self.weights.grad)
        )
        sizes = torch.linalg.vector_norm(weights, dim=1, keepdim=True)
        gradient.addcmul_(weights, strength / sizes.clamp(min=1e-6))

    def as_step(self) -> Convolution:
        numbers = {name: array.cpu().double().numpy() for name, array in self.state_dict().items()}
        # A softmax over two classes is the sigmoid of their difference.
        numbers["output"] = np.diff(numbers["output"])[:, 0]
        offset = float(np.diff(numbers.pop("output_offsets"))[0])
        numbers |= {field.name: getattr(self.layout, field.name) for field in fields(Layout)}
        return Convolution(**numbers, offset=offset)


def _parameter(values: Floats) -> nn.Parameter:
    return nn.Parameter(torch.tensor(values, dtype=torch.float32))


def require_device(device: str) -> None:
    if device == "cuda" and not torch.cuda.is_available():
        raise InputError(
            'The CNN is set to device = "cuda", and PyTorch finds no GPU. Remove that setting, or '
            "install a CUDA build of PyTorch on a machine with an NVIDIA GPU."
        )


def train(
    network: Network,
    X: sparse.csr_matrix,
    y: Flags,
    rows: Positions,
    held_out: Positions,
    settings: CNNSettings,
) -> int:
    """Learn from `rows`, stopping early on `held_out`. Return the epoch whose weights are kept."""
    with _one_thread():
        if settings.start == "smooth":
            network.output_offsets.data[1] = special.logit(y[rows].mean())
        network.to(settings.device)
        optimiser = _optimiser(network, settings)
        labels = torch.tensor(y, dtype=torch.int64, device=settings.device)

        def loss(batch: Positions) -> Tensor:
            check_stop()
            return functional.cross_entropy(network(X[batch]), labels[batch], reduction="sum")

        least, best, weights = np.inf, 0, None
        for epoch in range(1, settings.epochs + 1):
            network.train()
            for batch in _batches(network.random.permutation(rows), settings.batch_size):
                network.zero_grad()
                torch.autograd.backward(loss(batch) / settings.batch_size)
                if settings.penalty:
                    network.penalise(settings.penalty / math.sqrt(len(rows)))
                optimiser.step()
            network.eval()
            if not all(parameter.isfinite().all() for parameter in network.parameters()):
                raise InputError("The CNN's weights grew without bound. Lower its learning_rate.")
            if not settings.early_stopping or not len(held_out):
                continue
            with torch.no_grad():
                total = sum(loss(batch).item() for batch in _batches(held_out, _SCORED_AT_ONCE))
            if total < least:
                least, best, weights = total, epoch, copy.deepcopy(network.state_dict())
            elif epoch - best == _PATIENCE:
                break
        if weights is None:
            return settings.epochs
        network.load_state_dict(weights)
        return best


def _batches(rows: Positions, size: int) -> list[Positions]:
    return np.split(rows, range(size, len(rows), size))


def _optimiser(network: Network, settings: CNNSettings) -> Adadelta | torch.optim.Adam:
    if settings.optimiser == "adadelta":
        return Adadelta(network.parameters(), settings.learning_rate or 1.0)
    return torch.optim.Adam(network.parameters(), settings.learning_rate or 0.001, fused=True)


@contextmanager
def _one_thread() -> Iterator[None]:
    """The folds already fill the cores."""
    torch.set_flush_denormal(True)  # unused weights decay into numbers that are slow to multiply
    try:
        with one_torch_thread():
            yield
    finally:
        torch.set_flush_denormal(False)
