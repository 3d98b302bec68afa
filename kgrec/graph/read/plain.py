"""What the driver returns, as plain Python values."""

import math
from typing import Any

from neo4j import graph, spatial, time, vector


class Node(dict[str, Any]):
    """`labels` and `properties`. Prints as in Cypher, with its name."""

    def __str__(self) -> str:
        labels = self["labels"]
        shown = [label for label in labels if not label.startswith("Kg")] or labels
        properties = self["properties"]
        name = next((properties[key] for key in ("name", "title", "id") if key in properties), "")
        return f"({' '.join(filter(None, [''.join(f':{label}' for label in shown), str(name)]))})"


class Edge(dict[str, Any]):
    """`type` and `properties`."""

    def __str__(self) -> str:
        return f"[:{self['type']}]"


class Path(dict[str, Any]):
    """`nodes`, and the `edges` between them, each `forward` or not."""

    def __str__(self) -> str:
        steps = (
            f"-{edge}->{node}" if edge["forward"] else f"<-{edge}-{node}"
            for edge, node in zip(self["edges"], self["nodes"][1:], strict=True)
        )
        return "".join([str(self["nodes"][0]), *steps])


def plain(value: Any) -> Any:
    """Only what JSON can hold: dates become ISO text, and NaN and infinities None."""
    match value:
        case graph.Node():
            return Node(labels=sorted(value.labels), properties=plain(dict(value)))
        case graph.Relationship():
            return Edge(type=value.type, properties=plain(dict(value)))
        case graph.Path():
            edges = [
                Edge(plain(edge), forward=edge.start_node == node)
                for edge, node in zip(value.relationships, value.nodes, strict=False)
            ]
            return Path(nodes=plain(value.nodes), edges=edges)
        case time.Date() | time.Time() | time.DateTime() | time.Duration():
            return value.iso_format()
        case vector.Vector():
            return plain(value.to_native())
        case dict():
            return {key: plain(entry) for key, entry in value.items()}
        case list() | tuple() | bytes() | bytearray() | spatial.Point():
            return [plain(entry) for entry in value]
        case float() if not math.isfinite(value):
            return None
        case None | int() | float() | str():
            return value
    return str(value)  # a type that newer servers have, such as a UUID
