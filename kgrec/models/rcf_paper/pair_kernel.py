"""`pair_attention.pool` fused for the CPU: the hidden layer never reaches memory."""

import itertools
import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numba
import numpy as np
import torch
from numba import uintp  # an unsigned index skips the test for counting from the end
from torch import Tensor

from kgrec.data.catalogue import Catalogue
from kgrec.data.histories import Histories
from kgrec.models.rcf_paper.pair_attention import LOGIT_CAP, Projections

Arrays = tuple[np.ndarray, ...]

_compiled = numba.njit(nogil=True, cache=True, fastmath=True, error_model="numpy")
_ZERO, _CAP = np.float32(0), np.float32(LOGIT_CAP)
_CAPPED = np.float32(math.exp(LOGIT_CAP) * (1 - 1e-6))
_helpers = ThreadPoolExecutor()  # kept, since a new thread starts on its maker's core


def pool(
    projections: Projections,
    group: Tensor,
    catalogue: Catalogue,
    histories: Histories,
    row: Tensor,
    item: Tensor,
) -> tuple[Tensor, Tensor]:
    from_item, to_item = catalogue.links_from, catalogue.links_to
    links = (from_item.ptr, from_item.column, to_item.ptr, to_item.column, group)
    graph = _arrays(*links, histories.ptr, histories.item, row, item)
    # Each core gets an equal share of the history entries.
    work, cores = histories.lengths.take(row).cumsum(0), torch.get_num_threads()
    edges = [0, *torch.searchsorted(work, work[-1] * torch.arange(1, cores) // cores).tolist()]
    spans = list(itertools.pairwise([*edges, len(row)]))
    pooled: tuple[Tensor, Tensor] = _Pool.apply(graph, spans, *projections)
    return pooled


class _Pool(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, graph: Arrays, spans: list[tuple[int, int]], *projections: Tensor
    ) -> tuple[Tensor, Tensor]:
        inputs = _arrays(*projections)
        queries, groups, dim = len(graph[-1]), len(projections[0]), projections[-1].shape[1]
        sums, totals = torch.zeros(queries, groups, dim), torch.zeros(queries, groups)
        outputs, keep = _arrays(sums, totals), any(ctx.needs_input_grad)
        paths = _together(lambda *span: _forward(*span, graph, inputs, outputs, keep), spans)
        ctx.graph, ctx.inputs, ctx.parts = graph, inputs, list(zip(spans, paths, strict=True))
        return sums, totals

    @staticmethod
    def backward(ctx: Any, *output_gradients: Tensor) -> tuple[Tensor | None, ...]:
        given = _arrays(*output_gradients)

        def part(span: tuple[int, int], paths: Arrays) -> Arrays:
            # Each core adds into its own copy, so the result is the same on every run.
            gradients = tuple(np.zeros_like(array) for array in ctx.inputs)
            _backward(*span, ctx.graph, ctx.inputs, paths, given, gradients)
            return gradients

        parts = zip(*_together(part, ctx.parts), strict=True)
        return None, None, *(torch.from_numpy(sum(rest, first)) for first, *rest in parts)


def _together(work: Callable[..., Arrays], parts: list[Any]) -> list[Arrays]:
    others = [_helpers.submit(work, *part) for part in parts[1:]]
    return [work(*parts[0]), *(other.result() for other in others)]


def _arrays(*tensors: Tensor) -> Arrays:
    return tuple(tensor.detach().contiguous().numpy() for tensor in tensors)


@_compiled  # type: ignore[untyped-decorator]
def _forward(
    start: int, stop: int, graph: Arrays, inputs: Arrays, outputs: Arrays, keep: bool
) -> Arrays:
    """Fill `outputs` for some queries. If asked to `keep` them, return their paths."""
    from_ptr, from_link, to_ptr, to_link, group, ptr, history, row, item = graph
    target, source, link, h2, vectors = inputs
    sums, totals = outputs
    latent, room = len(group) - 1, 1
    for q in range(start, stop):
        most = (ptr[row[q] + 1] - ptr[row[q]]) * (to_ptr[item[q] + 1] - to_ptr[item[q]] + 1)
        room = room + most if keep else max(room, most + 1)
    path_item, path_link = np.empty(room, np.uint32), np.empty(room, np.uint32)
    weights, ends = np.empty(room, np.float32), np.empty(stop - start, np.uintp)
    leads_here, paths = np.zeros(len(group), np.uint8), uintp(0)

    # Short passes without branches let the processor work on many paths at once.
    for q in range(start, stop):
        i, first = uintp(item[q]), paths if keep else uintp(0)
        leads_here[to_link[to_ptr[i] : to_ptr[item[q] + 1]]] = 1
        paths = first
        for entry in range(ptr[row[q]], ptr[row[q] + 1]):
            j, before = history[uintp(entry)], paths
            if j == item[q]:
                continue
            for n in range(from_ptr[uintp(j)], from_ptr[uintp(j + 1)]):
                v = from_link[uintp(n)]
                path_item[paths], path_link[paths] = j, v
                paths += uintp(leads_here[uintp(v)])
            path_item[paths], path_link[paths] = j, latent
            paths += uintp(paths == before)
        leads_here[to_link[to_ptr[i] : to_ptr[item[q] + 1]]] = 0
        ends[q - start] = paths

        for p in range(first, paths):
            j, v, b = path_item[p], path_link[p], _ZERO
            t = uintp(group[v])
            for k in range(h2.shape[1]):
                b += h2[t, k] * max(target[t, i, k] + source[t, j, k] + link[v, k], _ZERO)
            weights[p] = b
        for p in range(first, paths):
            j, t = path_item[p], uintp(group[path_link[p]])
            weights[p] = weight = math.exp(min(weights[p], _CAP))
            totals[uintp(q), t] += weight
            for k in range(vectors.shape[1]):
                sums[uintp(q), t, k] += weight * vectors[j, k]
    return path_item, path_link, weights, ends


@_compiled  # type: ignore[untyped-decorator]
def _backward(
    start: int,
    stop: int,
    graph: Arrays,
    inputs: Arrays,
    paths: Arrays,
    output_gradients: Arrays,
    gradients: Arrays,
) -> None:
    group, item = graph[4], graph[8]
    target, source, link, h2, vectors = inputs
    path_item, path_link, weights, ends = paths
    d_sums, d_totals = output_gradients
    d_target, d_source, d_link, d_h2, d_vectors = gradients
    d_hidden, first = np.empty(h2.shape[1], np.float32), uintp(0)
    for q in range(uintp(start), uintp(stop)):
        i, last = uintp(item[q]), ends[q - uintp(start)]
        for p in range(first, last):
            j, v, weight = path_item[p], path_link[p], weights[p]
            t = uintp(group[v])
            d_weight = d_totals[q, t]
            for k in range(vectors.shape[1]):
                d_weight += d_sums[q, t, k] * vectors[j, k]
            for k in range(vectors.shape[1]):
                d_vectors[j, k] += weight * d_sums[q, t, k]
            d_b = d_weight * weight if weight < _CAPPED else _ZERO
            for k in range(len(d_hidden)):
                hidden = max(target[t, i, k] + source[t, j, k] + link[v, k], _ZERO)
                d_h2[t, k] += d_b * hidden
                d_hidden[k] = d_b * h2[t, k] * (hidden > 0)
            for k in range(len(d_hidden)):
                d_target[t, i, k] += d_hidden[k]
                d_source[t, j, k] += d_hidden[k]
                d_link[v, k] += d_hidden[k]
        first = last
