"""The gradient of one step, whose parts are shared among threads or processes.

Each part draws from a generator of its own, so the result does not depend on how they are shared.
"""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from kgrec import processes
from kgrec.models.base import GradientModel, Loss

_SEEDS = 1 << 32  # a CPU generator reads no more of its seed


class Gradients:
    """Within one process."""

    def __init__(self, model: GradientModel) -> None:
        self.model = model
        self.weights = [weight for weight in model.parameters() if weight.requires_grad]
        # Allocated once. A large table's gradient arrives as a few sparse rows.
        self.sums = [torch.zeros_like(weight) for weight in self.weights]
        for weight, total in zip(self.weights, self.sums, strict=True):
            weight.grad = total
        self._pool: ThreadPoolExecutor | None = None

    @contextmanager
    def on_all_cores(self) -> Iterator[None]:
        """A part's operations are too small to split, so each core takes whole parts."""
        cores = torch.get_num_threads()
        threads = min(cores, self.model.settings.parts) if self.model.device.type == "cpu" else 1
        if threads == 1 or processes.count() > 1:
            yield
            return
        torch.set_num_threads(cores // threads)
        try:
            with ThreadPoolExecutor(threads) as self._pool:
                yield
        finally:
            self._pool = None
            torch.set_num_threads(cores)

    def forget(self) -> None:
        """Called once the model's buffers may have moved."""

    def compute(self, losses: Sequence[Loss]) -> Tensor:
        """Set each weight's `grad` to the mean over the parts, and return their mean loss."""
        seeds = torch.randint(_SEEDS, (len(losses),)).tolist()
        generators = [torch.Generator(self.model.device).manual_seed(seed) for seed in seeds]
        return self._accumulate(losses, generators) / len(losses)

    def _accumulate(self, losses: Sequence[Loss], generators: list[torch.Generator]) -> Tensor:
        parts = (self._pool.map if self._pool else map)(self._part, losses, generators)
        torch._foreach_zero_(self.sums)
        values = []
        for value, gradients in parts:
            reached = [n for n, gradient in enumerate(gradients) if gradient is not None]
            sums, gradients = ([column[n] for n in reached] for column in (self.sums, gradients))
            torch._foreach_add_(sums, gradients, alpha=1 / self.model.settings.parts)
            values.append(value)
        return torch.stack(values).sum()

    def _part(self, loss: Loss, generator: torch.Generator) -> tuple[Tensor, Sequence[Tensor]]:
        value = loss(generator)
        return value.detach(), torch.autograd.grad(value, self.weights, allow_unused=True)


class SharedGradients(Gradients):
    """Across the processes of `torchrun`."""

    def __init__(self, model: GradientModel) -> None:
        super().__init__(model)
        self.replica = DistributedDataParallel(
            _Caller(self.weights), broadcast_buffers=False, find_unused_parameters=True
        )

    def _accumulate(self, losses: Sequence[Loss], generators: list[torch.Generator]) -> Tensor:
        torch._foreach_zero_([weight.grad for weight in self.weights if weight.grad is not None])
        own = list(zip(losses, generators, strict=True))[processes.number() :: processes.count()]
        # An epoch's last step may have no part for this process, which must still take part.
        own = own or [(lambda _: 0 * self.weights[0].sum(), generators[0])]
        total = torch.zeros((), device=self.model.device)
        for n, (loss, generator) in enumerate(own, 1):
            with nullcontext() if n == len(own) else self.replica.no_sync():
                value = self.replica(partial(loss, generator))
                (value * (processes.count() / self.model.settings.parts)).backward()
            total += value.detach()
        torch.distributed.all_reduce(total)
        return total


class _Caller(nn.Module):
    """DistributedDataParallel watches a module's `forward`, and a model's is its scoring."""

    def __init__(self, weights: Sequence[nn.Parameter]) -> None:
        super().__init__()
        self.weights = nn.ParameterList(weights)

    def forward(self, loss: Callable[[], Tensor]) -> Tensor:
        return loss()
