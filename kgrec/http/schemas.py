"""What requests may hold, and what the answers look like."""

from dataclasses import dataclass, field
from typing import Annotated

from pydantic import AfterValidator, BaseModel, Field, JsonValue, StrictBool

from kgrec.ids import LONGEST_ID
from kgrec.request import LONGEST_HISTORY, Likeness, When, split_lists
from kgrec.results.explanation import Explanation

MAX_K = 1_000  # a longer list would hold up everyone else's
Id = Annotated[str, Field(max_length=LONGEST_ID)]
Item = Annotated[Id, Field(description="An id or a title")]
# In an address, a list can be repeated parameters, or one with commas as on the command line.
Commas = Annotated[list[str], AfterValidator(",".join)]


class _Request(BaseModel, extra="forbid", coerce_numbers_to_str=True):
    pass


class _Someone(_Request):
    user: Id | None = Field(None, description="Give this or `history`")
    history: list[Item] | None = Field(None, max_length=LONGEST_HISTORY, description="Oldest first")
    ratings: list[float | None] | None = Field(None, description="One for each history item")


class _Choice(_Request):
    k: int = Field(10, ge=1, le=MAX_K)
    allow: list[Item] | None = None
    deny: list[Item] = []
    where: dict[Id, StrictBool | Id | list[Id]] | list[Id] | Id = Field(
        [],
        description='All must hold: {"genre": ["Comedy", "Drama"]} or ["price<5", "genre=Comedy"]',
    )
    max_per: dict[Id, Id] | list[Id] | Id = Field([], description='{"brand": 2} or ["brand=2"]')
    skip_unknown: bool = Field(False, description="Pass over unknown ids, and name them")


class _Steering(_Request):
    basket: list[Item] | None = Field(None, max_length=MAX_K, description="What is in the cart")
    more: list[Id] = Field([], description="Each a history item, a TYPE=VALUE or a type")
    less: list[Id] = []


class _Seen(_Request):
    seen: bool = Field(False, description="Let repeats compete too")
    again: bool = Field(False, description="Only repeats")


class RecommendBody(_Someone, _Choice, _Steering, _Seen):
    k: int | None = Field(None, ge=1, le=MAX_K, description="10, or all candidates")  # type: ignore[assignment]
    candidates: list[Item] | None = Field(None, max_length=MAX_K, description="To put in order")
    when: When = Field("later", description="The next visit, or the next action in this one")


class PredictBody(_Someone):
    item: Item


class WhyBody(PredictBody, _Steering):
    without: list[Item] = []
    when: When = "later"


class SimilarBody(_Choice):
    item: Item
    kind: Likeness = "alike"


class AudienceBody(_Seen):
    item: Item
    k: int = Field(10, ge=1, le=MAX_K)


class CompleteBody(_Request):
    text: Id = ""
    k: int = Field(8, ge=1, le=MAX_K)


class ObserveBody(_Request):
    user: Id
    item: Item
    rating: float | None = Field(None, allow_inf_nan=False)
    kind: Id | None = Field(None, description="Default: the goal")
    time: float | Id | None = Field(None, description="ISO 8601 or Unix seconds. Default: now")
    amount: float = 1
    id: Id | None = Field(None, description="Makes a retry count once")


class EventsBody(_Request):
    events: Annotated[list[ObserveBody], AfterValidator(lambda events: [*map(vars, events)])]
    skip_unknown: bool = False


class ItemsBody(_Request):
    items: list[dict[Id, JsonValue]] = Field(
        description="Each an `id`, with any of `name`, `year`, `text`, properties and types"
    )


def _few(listed: str) -> str:
    if listed.count(",") >= MAX_K:
        raise ValueError(f"at most {MAX_K:,} items")
    return listed


class _SomeoneInAddress(_Request):
    history: Commas | None = None
    ratings: Annotated[list[str], AfterValidator(split_lists)] | None = None


class _ChoiceInAddress(_Request):
    allow: Commas | None = None
    deny: Commas = []
    where: list[Id] = Field([], description="Such as genre=Comedy, or genre=Comedy|Drama")
    max_per: list[Id] = Field([], description="Such as brand=2")


class RecommendQuery(_SomeoneInAddress, _ChoiceInAddress, RecommendBody):  # type: ignore[misc]
    basket: Commas | None = None
    candidates: Annotated[Commas, AfterValidator(_few)] | None = None


class PredictQuery(_SomeoneInAddress, PredictBody):  # type: ignore[misc]
    pass


class WhyQuery(_SomeoneInAddress, WhyBody):  # type: ignore[misc]
    basket: Commas | None = None


class SimilarQuery(_ChoiceInAddress, SimilarBody):  # type: ignore[misc]
    pass


# The rest describe the results' `to_dict` for OpenAPI. Answers are not built through them.
@dataclass(frozen=True)
class ExplanationAnswer(Explanation):
    sentences: list[str] = field(default_factory=list)


class RecommendAnswer(BaseModel):
    user: str | None
    popular: bool
    items: list[ExplanationAnswer]
    attention: dict[str, float]
    as_of: float | None
    unknown: list[str]


@dataclass(frozen=True)
class _UserAnswer(ExplanationAnswer):
    item: str = ""  # `id` and `name` are the user's
    chance: float = 0


class AudienceAnswer(BaseModel):
    id: str
    name: str
    users: list[_UserAnswer]


class ObserveAnswer(BaseModel):
    user: str
    item: str
    new_user: bool
    history_length: int
    recommendations: RecommendAnswer | None
    note: str | None


class PredictAnswer(BaseModel):
    rating: float


class HealthAnswer(BaseModel):
    status: str
    dataset: str | None = None
    run: str | None = None


class Refusal(BaseModel):
    detail: str
