"""Reasons in words. They name what raised the score, and claim nothing of what the user liked."""

from collections import defaultdict
from collections.abc import Sequence

from kgrec.domains import DOMAINS, LATENT, REPEAT
from kgrec.results.reasons import TOP_REASONS, Reason, ScoreParts

_OWN_SHARE = 0.25  # a value that earns less of its paths' lift is not given the credit
_MINOR_SHARE = 0.15  # of the strongest strand's lift: weaker ones go unsaid
_NAMED_ITEMS = 3
_SENTENCES = 3


def describe(explanation: ScoreParts) -> list[str]:
    """At least one sentence. Paths through one value are joined into one."""
    domain = DOMAINS[explanation.domain]
    if explanation.basis == "popularity":
        return ["Ranked by popularity, as there is no history to go by."]
    if explanation.basis == "attention":
        return [_attended(explanation.reasons[:_NAMED_ITEMS], domain.verb)]
    strands: dict[tuple[str, str | None, bool], list[Reason]] = defaultdict(list)
    for reason in explanation.reasons[:TOP_REASONS]:
        if reason.lift > 0:
            strands[reason.type, reason.value, reason.given].append(reason)
    weighed = [(_lift(reasons), _because(reasons, domain.verb)) for reasons in strands.values()]
    others = explanation.rest_lift + _lift(explanation.reasons[TOP_REASONS:])

    if explanation.base_lift > 0:
        from_paths = sum(lift for lift, _ in weighed) + max(0.0, others)
        opening = "Mostly because" if explanation.base_lift > from_paths else "Because"
        cause = "it fits your taste as a whole" if explanation.personal_base else "it is popular"
        weighed.append((explanation.base_lift, f"{opening} {cause}."))
    if not weighed:
        return [f"Nothing lifts it above a typical {domain.noun}."]
    weighed.sort(key=lambda strand: -strand[0])
    said = [text for lift, text in weighed if lift >= _MINOR_SHARE * weighed[0][0]][:_SENTENCES]
    if others > sum(lift for lift, _ in weighed):
        said.append(f"Many weaker paths from what you {domain.verb} together count for more.")
    return said


def relation_name(reason: Reason) -> str:
    """Such as "director Ridley Scott" or "also bought"."""
    return " ".join(filter(None, [reason.type.replace("_", " "), reason.value_name]))


def _lift(reasons: Sequence[Reason]) -> float:
    return sum(reason.lift for reason in reasons)


def _attended(reasons: Sequence[Reason], verb: str) -> str:
    """No "because": attention does not say what raised the score."""
    if not reasons:
        return "The history holds nothing else for the model to attend to."
    items = _listed([f"{reason.item_name} ({reason.attention:.1%})" for reason in reasons])
    return f"Of what you {verb}, the model's attention is highest on {items}."


def _listed(names: Sequence[str]) -> str:
    *others, last = names
    return f"{', '.join(others)} and {last}" if others else last


def _because(reasons: Sequence[Reason], verb: str) -> str:
    first = reasons[0]
    names = list(dict.fromkeys(reason.item_name for reason in reasons))[:_NAMED_ITEMS]
    items = _listed(names)
    s, has, is_ = ("", "have", "are") if len(names) > 1 else ("s", "has", "is")

    if first.type == REPEAT and first.value is None and not first.given:
        return f"Because you {verb} it before."
    if first.type == LATENT:
        return f"Because you {verb} {items}, which {has} a similar audience."
    tie = (
        f"{is_} linked to it as “{relation_name(first)}”"
        if first.given
        else f"share{s} the {relation_name(first)}"
    )
    if sum(reason.affinity for reason in reasons) > (1 - _OWN_SHARE) * _lift(reasons):
        return (
            f"Because you {verb} {items}, which {tie} but count{s} mostly for a similar audience."
        )
    return f"Because you {verb} {items}, which {tie}."
