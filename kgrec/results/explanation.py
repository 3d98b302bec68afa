"""Explanations, lists of those, and similar items."""

from collections import defaultdict
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kgrec.results.reasons import Reason, ScoreParts
from kgrec.results.sentences import account

if TYPE_CHECKING:
    import networkx as nx
    import pandas as pd

PUBLISHED_ITEMS = 10


@dataclass(frozen=True)
class Explanation(ScoreParts):
    """The parts of a score, which can be told in words, as a table or as a picture."""

    @property
    def sentences(self) -> list[str]:
        """The one for a customer, and then the account for an analyst."""
        return [self.sentence, *account(self)]

    def to_dict(self) -> dict[str, Any]:
        reasons = [dict(vars(reason)) for reason in self.reasons]  # `asdict` is 20 times slower
        return vars(self) | {
            "reasons": reasons,
            "evidence": [dict(vars(each)) for each in self.evidence],
            "held_back": self.held_back and asdict(self.held_back),
            "sentences": self.sentences,
        }

    def to_frame(self) -> "pd.DataFrame":
        """One row for each reason."""
        import pandas as pd

        return pd.DataFrame(map(vars, self.reasons), columns=[f.name for f in fields(Reason)])

    def to_networkx(self, limit: int | None = None) -> "nx.DiGraph[str]":
        """The paths of the top `limit` reasons, or of all, from the user to the item."""
        from kgrec.results.picture import to_networkx

        return to_networkx(self, limit)

    def save(self, path: Path | str) -> None:
        """Write a .graphml file of all paths, or an .svg picture of the top ones."""
        from kgrec.results.picture import save

        save(self, Path(path))

    def to_svg(self) -> str:
        from kgrec.results.picture import to_svg

        return to_svg(self)

    def _repr_html_(self) -> str:
        from kgrec.results.pages import render

        return render("notebook.html", items=[self])


@dataclass(frozen=True)
class Difference:
    """What one history item gives each of two items, over all its paths."""

    item: str
    item_name: str
    chosen: float
    other: float
    difference: float


@dataclass(frozen=True)
class Contrast:
    """Why one item scores above or below another: `base_gap` and the differences make `gap`."""

    chosen: Explanation
    other: Explanation

    @property
    def gap(self) -> float:
        return self.chosen.score - self.other.score

    @property
    def base_gap(self) -> float:
        return self.chosen.base - self.other.base

    @property
    def differences(self) -> list[Difference]:
        """The largest first, whichever item they favour."""
        sums: dict[tuple[str, str], list[float]] = defaultdict(lambda: [0.0, 0.0])
        for side, explanation in enumerate((self.chosen, self.other)):
            for reason in explanation.reasons:
                sums[reason.item, reason.item_name][side] += reason.contribution
        found = (
            Difference(*item, ours, theirs, ours - theirs) for item, (ours, theirs) in sums.items()
        )
        return sorted(found, key=lambda row: -abs(row.difference))

    def to_dict(self) -> dict[str, Any]:
        return self.chosen.to_dict() | {
            "instead_of": self.other.to_dict(),
            "gap": self.gap,
            "base_gap": self.base_gap,
            "differences": [asdict(row) for row in self.differences],
        }


@dataclass(frozen=True)
class Recommendations:
    """One user's top items, best first."""

    user: str | None
    items: tuple[Explanation, ...]
    attention: dict[str, float]  # first level, by relation type; empty for a model that has none
    as_of: float | None = None  # the time of the latest event in the trend, if the score has one
    unknown: tuple[str, ...] = ()  # the ids that `skip_unknown` passed over

    @property
    def popular(self) -> bool:
        """Whether these are just the popular items, because the history is empty."""
        return bool(self.items) and self.items[0].basis == "popularity"

    def to_dict(self) -> dict[str, Any]:
        items = [item.to_dict() for item in self.items]
        return vars(self) | {"items": items, "popular": self.popular, "unknown": [*self.unknown]}

    def to_frame(self) -> "pd.DataFrame":
        """One row for each item."""
        import pandas as pd

        rows = [(i.rank, i.id, i.name, i.score, i.sentence) for i in self.items]
        return pd.DataFrame(rows, columns=["rank", "id", "name", "score", "why"])

    def _repr_html_(self) -> str:
        from kgrec.results.pages import render

        return render("notebook.html", items=self.items)


@dataclass(frozen=True)
class Observed:
    """An interaction that is now in the graph, with the list that was published for its user."""

    user: str
    item: str
    new_user: bool
    history_length: int
    recommendations: Recommendations | None
    note: str | None  # why there are none, or that the event was stored before

    def to_dict(self) -> dict[str, Any]:
        top = self.recommendations
        return vars(self) | {"recommendations": top.to_dict() if top else None}


@dataclass(frozen=True)
class Recorded:
    """What became of a batch of events."""

    stored: int
    repeated: int  # their ids were stored before
    unknown: tuple[str, ...]  # the items whose events `skip_unknown` passed over

    def to_dict(self) -> dict[str, Any]:
        return vars(self) | {"unknown": [*self.unknown]}


@dataclass(frozen=True)
class Audience:
    """The best users for an item. Each explanation's `rank` is its user's place among them."""

    id: str
    name: str
    users: tuple[Explanation, ...]
    chances: tuple[float, ...]  # for each, that this is the item which they take next

    def to_dict(self) -> dict[str, Any]:
        users = [
            told.to_dict() | {"id": told.user, "name": told.user, "item": told.id, "chance": chance}
            for told, chance in zip(self.users, self.chances, strict=True)
        ]
        return {"id": self.id, "name": self.name, "users": users}

    def to_frame(self) -> "pd.DataFrame":
        """One row for each user."""
        import pandas as pd

        rows = [(u.rank, u.user, u.score, u.sentence) for u in self.users]
        return pd.DataFrame(rows, columns=["rank", "id", "score", "why"]).assign(
            chance=self.chances
        )


@dataclass(frozen=True)
class Completions:
    users: list[str]
    items: list[dict[str, str]]  # each an id and a name

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


@dataclass(frozen=True)
class SharedValue:
    type: str
    value: str
    value_name: str

    def __str__(self) -> str:
        return f"{self.type.replace('_', ' ')} {self.value_name}"


@dataclass(frozen=True)
class SimilarItem:
    id: str
    name: str
    rank: int
    score: float  # at most 1
    shared: tuple[SharedValue, ...]  # rarest first


@dataclass(frozen=True)
class SimilarItems:
    """The items most like the one that `id` and `name` give, best first."""

    id: str
    name: str
    items: tuple[SimilarItem, ...]
    unknown: tuple[str, ...] = ()

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def to_frame(self) -> "pd.DataFrame":
        """One row for each item."""
        import pandas as pd

        rows = [(i.rank, i.id, i.name, i.score, list(map(str, i.shared))) for i in self.items]
        return pd.DataFrame(rows, columns=["rank", "id", "name", "score", "shared"])
