"""The analyst's account: each strong part of the lift, with its size and its counts."""

import shlex
from collections.abc import Sequence

from kgrec.domains import DOMAINS, Domain
from kgrec.kinds import verb_of
from kgrec.results.reasons import Evidence, HeldBack, Reason, ScoreParts
from kgrec.results.wording import day_of, percent

_NAMED_ITEMS = 3


def account(parts: ScoreParts) -> list[str]:
    domain = DOMAINS[parts.domain]
    if parts.basis == "popularity":
        groups = [f"{e.type} {e.value_name}" for e in parts.evidence if e.kind == "group"]
        like = f", also among those with the {groups[0]}" if groups else ""
        return [f"Ranked by popularity{like}, as there is no history to go by."]
    if parts.basis == "evidence":
        facts = [
            f"It has {_source(each, domain)}." for each in parts.evidence if each.kind != "base"
        ]
        return ["The model gives no reasons. This is only evidence from the graph.", *facts]
    if parts.basis == "attention":
        return [_attended(parts.reasons[:_NAMED_ITEMS], domain.verb)]
    told = sorted(parts.evidence, key=lambda evidence: -evidence.lift)
    said = [f"{each.lift:+.2f} from {_source(each, domain)}." for each in told]
    whole = parts.base_lift + parts.rest_lift + sum(reason.lift for reason in parts.reasons)
    others = whole - sum(each.lift for each in told)
    said.append(f"{others:+z.2f} from all else, so {whole:+.2f} over a typical {domain.noun}.")
    return said + (_held_back(parts.held_back) if parts.held_back else [])


def relation_name(reason: Reason | Evidence) -> str:
    """Such as "director Ridley Scott" or "also bought"."""
    return " ".join(filter(None, [(reason.type or "").replace("_", " "), reason.value_name]))


def _source(evidence: Evidence, domain: Domain) -> str:
    counts, facts = evidence.counts, []
    did = "liked" if "liked_from" in counts else domain.verb
    verb = verb_of(evidence.event) if evidence.event else domain.verb
    match evidence.kind:
        case "value":
            source = f"the {relation_name(evidence)}"
            if "had" in counts:
                liked = f" and liked {counts['liked']:,}" if counts.get("liked") else ""
                facts.append(f"you {verb} {counts['had']:,}{liked}")
        case "audience":
            source = f"the audience of {evidence.item_name}"
            if "both" in counts:
                facts.append(
                    f"{counts['both']:,} of the {counts['its_fans']:,} who {did} it {did} this, "
                    f"against {percent(counts['fans'], counts['users'])} of everyone"
                )
        case "link":
            source = f"its link to {evidence.item_name} as “{relation_name(evidence)}”"
        case "repeat":
            source = f"your own {evidence.event} of it" if evidence.event else "having had it"
            if "days" in counts:
                days = f"on {counts['days']:,} days, last " if counts["days"] > 1 else ""
                facts.append(f"{days}on {day_of(counts['last']).date()}")
        case _:
            source = "your own vector" if counts.get("personal") else "its popularity and trend"
            if "fans" in counts:
                facts.append(f"{counts['fans']:,} of {counts['users']:,} users {did} it")
            if "recent" in counts:
                until = day_of(counts["until"]).date()
                facts.append(f"{counts['recent']:,} {domain.verb} it in the 30 days to {until}")
    return ": ".join(filter(None, [source, ", and ".join(facts)]))


def _held_back(held: HeldBack) -> list[str]:
    causes = [f"{held.item_gap:.2f} more from {held.item_name}"] * bool(held.item_name)
    way = "more" if held.base_gap >= 0 else "less"
    causes.append(f"{abs(held.base_gap):.2f} {way} from popularity and trend")
    flags = [("--more", each) for each in held.more] + [("--less", each) for each in held.less]
    change = shlex.join(word for flag in flags for word in flag)
    return [
        f"It scores {held.gap:.2f} below {held.last}, in tenth place.",
        f"That one gets {', and '.join(causes)}.",
        f"With {change} it would rank {held.rank}."
        if flags
        else "No short series of --more and --less was found that brings it into the top ten.",
    ]


def _attended(reasons: Sequence[Reason], verb: str) -> str:
    """No "because": attention does not say what raised the score."""
    if not reasons:
        return "The history holds nothing else for the model to attend to."
    *others, last = (f"{reason.item_name} ({reason.attention:.1%})" for reason in reasons)
    items = f"{', '.join(others)} and {last}" if others else last
    return f"Of what you {verb}, the model's attention is highest on {items}."
