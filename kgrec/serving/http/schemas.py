"""What requests may hold, and what the answers look like."""

from dataclasses import dataclass, field
from typing import Annotated

from pydantic import AfterValidator, BaseModel, Field

from kgrec.ids import LONGEST_ID
from kgrec.request import LONGEST_HISTORY, When, split_lists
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
    where: dict[Id, Id | list[Id]] | list[Id] = Field(
        [], description='All must hold: {"genre": ["Comedy", "Drama"]} or ["genre=Comedy|Drama"]'
    )


class _Steering(_Request):
    more: list[Id] = Field([], description="Each a history item, a TYPE=VALUE or a type")
    less: list[Id] = []


class RecommendBody(_Someone, _Choice, _Steering):
    seen: bool = Field(False, description="Let the history's own items be listed")
    again: bool = Field(False, description="List only those")
    when: When = Field("later", description="The next visit, or the next action in this one")


class PredictBody(_Someone):
    item: Item


class WhyBody(PredictBody, _Steering):
    without: list[Item] = []
    when: When = "later"


class SimilarBody(_Choice):
    item: Item


class CompleteBody(_Request):
    text: Id = ""
    k: int = Field(8, ge=1, le=MAX_K)


class ObserveBody(_Request):
    user: Id
    item: Item
    rating: float | None = Field(None, allow_inf_nan=False)


class _SomeoneInAddress(_Request):
    history: Commas | None = None
    ratings: Annotated[list[str], AfterValidator(split_lists)] | None = None


class _ChoiceInAddress(_Request):
    allow: Commas | None = None
    deny: Commas = []
    where: list[Id] = Field([], description="Such as genre=Comedy, or genre=Comedy|Drama")


class RecommendQuery(_SomeoneInAddress, _ChoiceInAddress, RecommendBody):  # type: ignore[misc]
    pass


class PredictQuery(_SomeoneInAddress, PredictBody):  # type: ignore[misc]
    pass


class WhyQuery(_SomeoneInAddress, WhyBody):  # type: ignore[misc]
    pass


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
