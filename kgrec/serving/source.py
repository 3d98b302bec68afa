"""What the verbs answer from: a dataset in the graph, or tables in memory."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Protocol

from kgrec.graph.read.titles import Titles
from kgrec.ratings import Scale
from kgrec.request import History, Id
from kgrec.results.explanation import Recommendations

if TYPE_CHECKING:
    from kgrec.serving.ranker import Ranker


class Source(Protocol):
    @property
    def titles(self) -> Titles: ...

    @property
    def scale(self) -> Scale | None: ...

    @property
    def rating_run(self) -> str | None:
        """The run that `predict` uses by default."""

    def ranker(self, run: str | None) -> "Ranker": ...

    def user_id(self, given: Id) -> str: ...

    def history_of(self, user: str) -> History:
        """Raises `NotFoundError`."""

    def histories_of(self, users: Sequence[str] | None) -> Iterator[dict[str, History]]:
        """Of these users or of all, in batches."""

    def stored_list(self, user: str, k: int) -> Recommendations | None:
        """The plain top k, if it need not be computed."""

    def users_near(self, weights: Mapping[str, float], limit: int) -> list[str]:
        """Those whose items weigh most for their history's size, and others up to the `limit`."""
