"""Lists and explanations, as text for a terminal."""

from kgrec.cli.output import print_table, print_text
from kgrec.domains import LATENT
from kgrec.results.explanation import (
    Audience,
    Contrast,
    Explanation,
    Observed,
    Recommendations,
    SimilarItems,
)
from kgrec.results.reasons import Reason
from kgrec.results.sentences import relation_name

_SHARED_VALUES = 5


def print_recommendations(result: Recommendations) -> None:
    whom = "this history" if result.user is None else f"user {result.user}"
    print_text("Popular items, as the history is empty:" if result.popular else f"For {whom}:")
    for item in result.items:
        seen = ", seen" if item.seen else ""
        figure = f"popularity {item.score:,.0f}" if result.popular else f"score {item.score:.2f}"
        print_text(f"\n{item.rank:>2}. {item.name}   [id {item.id}, {figure}{seen}]")
        print_text(f"    {item.sentence}")
    if not result.items:
        print_text("Nothing is left to recommend: every item is in the history or filtered out.")
    _print_unknown(result.unknown)


def print_audience(result: Audience) -> None:
    print_text(f"For {result.name}:")
    for told, chance in zip(result.users, result.chances, strict=True):
        print_text(f"\n{told.rank:>2}. {told.user}   [chance {chance:.1%}, score {told.score:.2f}]")
        print_text(f"    {told.sentence}")
    if not result.users:
        print_text("No user is left to offer it to.")


def _print_unknown(ids: tuple[str, ...]) -> None:
    if ids:
        print_text(f"\nUnknown, and passed over: {', '.join(ids)}")


def print_observed(result: Observed) -> None:
    print_text(
        f"Recorded item {result.item} for {'the new ' if result.new_user else ''}user "
        f"{result.user}. Items in their history: {result.history_length:,}.\n"
    )
    if result.recommendations:
        print_recommendations(result.recommendations)


def print_similar(result: SimilarItems) -> None:
    print_text(f"Like {result.name}:")
    for item in result.items:
        print_text(f"\n{item.rank:>2}. {item.name}   [id {item.id}, score {item.score:.2f}]")
        named = ", ".join(map(str, item.shared[:_SHARED_VALUES]))
        more = len(item.shared) - _SHARED_VALUES
        shared = f"Shares {named}{f' and {more} more' if more > 0 else ''}."
        print_text(f"    {shared if named else 'Shares no value.'}")
    if not result.items:
        print_text("No other item passes the filters.")
    _print_unknown(result.unknown)


def print_explanation(result: Explanation, top: int) -> None:
    whom = "this history" if result.user is None else f"user {result.user}"
    print_text(f"{result.name} ranks {result.rank} for {whom}.")
    sentence, *account = result.sentences
    print_text("\n".join([sentence, "", *account, ""]))
    if result.basis == "contribution":
        _print_contributions(result, top)
    elif result.basis == "attention":
        _print_attention(result, top)


def print_contrast(result: Contrast, top: int) -> None:
    chosen, other, differences = result.chosen, result.other, result.differences
    print_text(
        f"{chosen.name} (rank {chosen.rank}) scores {abs(result.gap):.4f} "
        f"{'above' if result.gap >= 0 else 'below'} {other.name} (rank {other.rank}).\n"
    )
    if chosen.basis != "contribution":
        print_text(f"The scores come with {chosen.basis} only, so the gap cannot be taken apart.")
        return
    rows = [(d.item_name, d.chosen, d.other) for d in differences[:top]]
    if rest := differences[top:]:
        sums = sum(d.chosen for d in rest), sum(d.other for d in rest)
        rows.append((f"{len(rest):,} more items", *sums))
    rows += [(_base_name(chosen), chosen.base, other.base), ("score", chosen.score, other.score)]
    print_table(
        ["From", chosen.name, other.name, "Difference"],
        ([name, ours, theirs, ours - theirs] for name, ours, theirs in rows),
    )


def _print_contributions(result: Explanation, top: int) -> None:
    rows: list[list[object]] = [
        [r.item_name, _rating(r), relation_name(r), r.attention, r.lift, r.contribution]
        for r in result.reasons[:top]
    ]
    if rest := result.reasons[top:]:
        sums = sum(r.lift for r in rest), sum(r.contribution for r in rest)
        rows.append([f"{len(rest):,} more paths", None, None, None, *sums])
    rows.append([_base_name(result), None, None, None, result.base_lift, result.base])
    rows.append(["score", None, None, None, None, result.score])
    print_table(["From", "Rating", "Through", "Attention", "Lift", "Contribution"], rows)


def _print_attention(result: Explanation, top: int) -> None:
    rows: list[list[object]] = [
        [r.item_name, _rating(r), None if r.type == LATENT else relation_name(r), r.attention]
        for r in result.reasons[:top]
    ]
    if rest := result.reasons[top:]:
        rows.append([f"{len(rest):,} more items", None, None, sum(r.attention for r in rest)])
    print_table(["From", "Rating", "Shares", "Attention"], rows)
    print_text(
        f"\nAttention is where the model looks, not a part of the score, {result.score:.4f}."
    )


def _rating(reason: Reason) -> str | None:
    return None if reason.rating is None else f"{reason.rating:g}"


def _base_name(result: Explanation) -> str:
    return "base (the user's vector)" if result.personal_base else "base (popularity)"
