"""An explanation as a networkx graph, and that graph as GraphML or SVG."""

from pathlib import Path

import networkx as nx
import numpy as np
from markupsafe import Markup

from kgrec.domains import LATENT
from kgrec.errors import KgrecError
from kgrec.files import replacing
from kgrec.results.pages import render
from kgrec.results.reasons import Reason, ScoreParts
from kgrec.terminal import printable

PICTURE_REASONS = 8
_KINDS = ("user", "history", "relation", "item")  # the columns, from the left
_COLUMNS = (50, 250, 530, 770)
_HALF_WIDTHS = (45, 100, 80, 95)
_WIDTH, _ROW_HEIGHT = 870, 50


def to_networkx(explanation: ScoreParts, limit: int | None = None) -> "nx.DiGraph[str]":
    """user → history item → relation → item. The edge into a relation carries one reason."""
    exact = explanation.basis == "contribution"
    numbers = ("attention", "contribution", "lift") if exact else ("attention",)
    unshared = "similar audience" if exact else "no shared value"
    graph: nx.DiGraph[str] = nx.DiGraph(score=explanation.score, base=explanation.base)
    user, item = f"user:{explanation.user or ''}", f"item:{explanation.id}"
    graph.add_node(user, kind="user", name=explanation.user or "you")
    graph.add_node(item, kind="item", name=explanation.name, score=explanation.score)
    for reason in explanation.reasons[:limit]:
        seen, relation = f"item:{reason.item}", _relation_node(reason)
        rating = {} if reason.rating is None else {"rating": reason.rating}
        name = unshared if reason.type == LATENT else reason.value_name or "linked"
        graph.add_node(seen, kind="history", name=reason.item_name)
        graph.add_node(relation, kind="relation", type=reason.type, name=name)
        graph.add_edge(user, seen, **rating)
        graph.add_edge(seen, relation, **{key: getattr(reason, key) for key in numbers})
        graph.add_edge(relation, item)
    return graph


def to_svg(explanation: ScoreParts, limit: int = PICTURE_REASONS) -> Markup:
    graph = to_networkx(explanation, limit)
    layers = {
        column: [node for node in graph if graph.nodes[node]["kind"] == kind]
        for column, kind in enumerate(_KINDS)
    }
    # History items that meet in one relation stand together, so fewer lines cross.
    layers[1].sort(key=lambda node: np.mean([layers[2].index(to) for to in graph[node]]))
    layout = nx.multipartite_layout(graph, subset_key=layers)
    rows = max(map(len, layers.values()))
    extent = max(abs(y) for _, y in layout.values()) or 1
    nodes = {
        node: graph.nodes[node]
        | {
            "x": _COLUMNS[column],
            "y": round(_ROW_HEIGHT * (rows + (rows - 1) * layout[node][1] / extent) / 2, 1),
            "half": _HALF_WIDTHS[column],
        }
        for column, layer in layers.items()
        for node in layer
    }
    weight = "contribution" if explanation.basis == "contribution" else "attention"
    strongest = max((abs(getattr(r, weight)) for r in explanation.reasons[:limit]), default=0) or 1
    return render(
        "picture.svg",
        title=f"Why {explanation.name}",
        nodes=nodes.values(),
        edges=[(nodes[start], nodes[end], data) for start, end, data in graph.edges(data=True)],
        weight=weight,
        strongest=strongest,
        width=_WIDTH,
        height=rows * _ROW_HEIGHT,
        total=_total(explanation, limit),
    )


def save(explanation: ScoreParts, path: Path) -> None:
    suffix = path.suffix.lower()
    if suffix not in (".svg", ".graphml"):
        raise KgrecError(f"Cannot tell the format of {path.name}. End it in .svg or .graphml.")
    with replacing(path) as draft:
        if suffix == ".svg":
            draft.write_text(to_svg(explanation), encoding="utf-8")
        else:
            graphml = "\n".join(nx.generate_graphml(to_networkx(explanation)))
            draft.write_text(printable(graphml), encoding="utf-8")


def _total(parts: ScoreParts, limit: int) -> str:
    if parts.basis != "contribution":
        return ""
    drawn = sum(reason.contribution for reason in parts.reasons[:limit])
    others = parts.score - parts.base - drawn
    return (
        f"score {parts.score:.2f} = base {parts.base:+.2f}, these paths {drawn:+.2f}, "
        f"all other paths {others:+z.2f}"
    )


def _relation_node(reason: Reason) -> str:
    return f"{'edge' if reason.given else 'value'}:{reason.type}:{reason.value or ''}"
