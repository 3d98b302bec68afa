"""Which of an item's true reasons its one sentence tells, given what its list has said so far."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from kgrec.results.reasons import Evidence

_FAIR_SHARE = 0.5  # of the strongest strand's lift: a weaker one is told only as a last resort
_MINOR_SHARE = 0.1  # of the same: a weaker base is not told
_PERSONAL_SHARE = 1 / 3  # of the base's lift: if the paths together give less, the base leads
_FAINT_SHARE = 0.02  # of the base's lift: such a strand is not told, even for a change
_BASE_LEADS, _BASE_FOLLOWS = 2.0, 0.5  # against 1 for the strongest strand
_SAID_BEFORE = 0.6
_WORD_FOR_WORD = 2  # times that a list may say one sentence, if it has another


@dataclass(frozen=True)
class Strand:
    evidence: Evidence
    is_welcome: bool = True  # false where it rests on items that the user rated low
    examples: Sequence[tuple[str, str]] = ()  # history items with its value, to name in turn


class Teller:
    """Goes down each list in turn, so a longer list starts with the same sentences."""

    def __init__(self) -> None:
        self._topics, self._sentences = Counter[object](), Counter[object]()

    def choose(
        self, rank: int, strands: Sequence[Strand], base: Evidence, from_paths: float
    ) -> tuple[Evidence, ...]:
        """The evidence to tell, and then all the rest."""
        if rank == 1:
            self._topics.clear()
            self._sentences.clear()
        everything = [*(each.evidence for each in strands), base]
        options = [
            (each, self._in_turn(each)) for each in self._best_first(strands, base, from_paths)
        ]
        fresh = (each for each in options if self._sentences[_gist(each[1])] < _WORD_FOR_WORD)
        chosen, told = next(fresh, options[0])
        self._topics[_topic(told)] += 1
        self._sentences[_gist(told)] += 1
        return told, *(each for each in everything if each is not chosen.evidence)

    def _best_first(
        self, strands: Sequence[Strand], base: Evidence, from_paths: float
    ) -> list[Strand]:
        best = strands[0].evidence.lift if strands else 0
        faint = _FAINT_SHARE * base.lift
        able = [each for each in strands if each.is_welcome and each.evidence.lift >= faint]
        weights = [each.evidence.lift / best for each in able]
        if not able or (base.counts and base.lift >= _MINOR_SHARE * best):
            able.append(Strand(base))
            weights.append(
                _BASE_LEADS if from_paths < _PERSONAL_SHARE * base.lift else _BASE_FOLLOWS
            )

        def worth(pair: tuple[float, Strand]) -> tuple[bool, float]:
            weight, evidence = pair[0], pair[1].evidence
            said = self._topics[_topic(evidence)] // (len(pair[1].examples) + 1)
            return evidence.lift >= _FAIR_SHARE * best, weight * _SAID_BEFORE**said

        return [
            each for _, each in sorted(zip(weights, able, strict=True), key=worth, reverse=True)
        ]

    def _in_turn(self, strand: Strand) -> Evidence:
        """A value that has been told before is told by one of its items."""
        if turn := self._topics[_topic(strand.evidence)] % (len(strand.examples) + 1):
            item, name = strand.examples[turn - 1]
            return replace(strand.evidence, item=item, item_name=name)
        return strand.evidence


def _topic(evidence: Evidence) -> object:
    return evidence.kind, evidence.type, evidence.item if evidence.value is None else evidence.value


def _gist(evidence: Evidence) -> object:
    numbers = (value for name, value in evidence.counts.items() if name != "last")
    return _topic(evidence), evidence.item, *numbers
