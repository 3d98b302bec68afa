"""Steps on a GPU as CUDA graphs: hundreds of small kernels in one launch.

A graph reads fixed buffers, so each step's plan is copied into those and padded with zeros. The
host plans the next step on a stream of its own while the GPU runs this one.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor

from kgrec.models.base import GradientModel, Loss, Planned
from kgrec.training.gradients import Gradients

_HEADROOM = 1.1  # so that few later steps outgrow a graph's buffers


def tensors_of(plan: Any) -> list[Tensor]:
    if isinstance(plan, tuple):
        return [tensor for part in plan for tensor in tensors_of(part)]
    return [] if plan is None else [plan]


def rebuilt(plan: Any, change: Callable[[Tensor], Tensor]) -> Any:
    """The same nested tuples, with each tensor changed in the order of `tensors_of`."""
    if isinstance(plan, tuple):
        return getattr(plan, "_make", tuple)(rebuilt(part, change) for part in plan)
    return None if plan is None else change(plan)


class Buffers:
    """Room for plans that differ only in their tensors' lengths."""

    def __init__(self, plan: Any, outgrown: "Buffers | None" = None) -> None:
        former = iter(outgrown.tensors if outgrown else ())

        def room(tensor: Tensor) -> Tensor:
            rows = max(int(_HEADROOM * len(tensor)), len(next(former, ())))
            return tensor.new_zeros(rows, *tensor.shape[1:])

        self.plan = rebuilt(plan, room)
        self.tensors: list[Tensor] = tensors_of(self.plan)

    def holds(self, tensors: list[Tensor]) -> bool:
        return all(
            new.shape[0] <= own.shape[0] for new, own in zip(tensors, self.tensors, strict=True)
        )

    def fill(self, tensors: list[Tensor]) -> None:
        """Whoever fills them again must zero them first."""
        fronts = [own[: new.shape[0]] for new, own in zip(tensors, self.tensors, strict=True)]
        torch._foreach_copy_(fronts, tensors)


@dataclass(frozen=True)
class _Recorded:
    buffers: Buffers
    graph: "torch.cuda.CUDAGraph"
    loss: Tensor


class ReplayedGradients(Gradients):
    """For steps of one part. There is a graph for each width of window."""

    def __init__(self, model: GradientModel) -> None:
        super().__init__(model)
        self._planning, self._recording = (torch.cuda.Stream(model.device) for _ in range(2))
        self._generator = torch.Generator(model.device)
        self._recorded: dict[object, _Recorded] = {}
        self._graphs: list[torch.cuda.CUDAGraph] = []  # outgrown ones too, as all share memory

    def forget(self) -> None:
        self._recorded.clear()
        self._graphs.clear()

    @contextmanager
    def on_all_cores(self) -> Iterator[None]:
        with torch.cuda.device(self.model.device):
            yield

    def _accumulate(self, losses: Sequence[Loss], generators: list[torch.Generator]) -> Tensor:
        (loss,), (generator,) = losses, generators
        if not isinstance(loss, Planned):
            return super()._accumulate(losses, generators)
        steps = torch.cuda.current_stream()
        with torch.cuda.stream(self._planning):
            tensors = tensors_of(plan := loss.plan(generator))
        steps.wait_stream(self._planning)
        for tensor in tensors:
            tensor.record_stream(steps)

        kind = tuple(tensor.shape[1:] for tensor in tensors)
        recorded = self._recorded.get(kind)
        if recorded is None or not recorded.buffers.holds(tensors):
            buffers = Buffers(plan, recorded.buffers if recorded else None)
            recorded = self._recorded[kind] = self._record(loss, buffers)
        recorded.buffers.fill(tensors)
        self._generator.manual_seed(generator.initial_seed() + 1)
        recorded.graph.replay()
        return recorded.loss

    def _record(self, loss: Planned, buffers: Buffers) -> _Recorded:
        step = partial(
            super()._accumulate, [partial(loss.compute, buffers.plan)], [self._generator]
        )
        pool = self._graphs[0].pool() if self._graphs else None
        self._graphs.append(graph := torch.cuda.CUDAGraph())
        graph.register_generator_state(self._generator)
        self._recording.wait_stream(torch.cuda.current_stream())
        with _tensor_cores(), torch.cuda.stream(self._recording):
            step()  # libraries set themselves up in a first call, which cannot be recorded
            graph.capture_begin(pool)
            try:
                value = step()
                torch._foreach_zero_(buffers.tensors)
            finally:
                graph.capture_end()
        torch.cuda.current_stream().wait_stream(self._recording)
        return _Recorded(buffers, graph, value)


@contextmanager
def _tensor_cores() -> Iterator[None]:
    """TF32 is exact enough for a gradient, though not for a score whose reasons must add up."""
    matmul, cudnn = torch.backends.cuda.matmul, torch.backends.cudnn
    before = matmul.allow_tf32, cudnn.allow_tf32
    matmul.allow_tf32 = cudnn.allow_tf32 = True
    try:
        yield
    finally:
        matmul.allow_tf32, cudnn.allow_tf32 = before
