"""The one sentence for a customer, in kgrec's words or in a dataset's own."""

import math
import re
import tomllib
from datetime import UTC, datetime, timedelta
from functools import cache, cached_property
from importlib.resources import files
from string import Template
from typing import Any

from kgrec.domains import DOMAINS
from kgrec.errors import KgrecError
from kgrec.kinds import BASKET, is_cart, verb_of
from kgrec.results.reasons import Evidence

LONGEST_FILE = 1 << 16
_WORDS = ("noun", "nouns", "verb", "present", "liked", "date")
_NUMBERS = ("count", "rating", "share", "usual", "every", "year")
_SLOTS = {*_WORDS, *_NUMBERS, "did", "item", "type", "value"}
_REGULAR = 3  # days on which an item was had, for its rhythm to be told
_WIDELY, _PRAISED = 0.05, 0.6  # of all users, and of those who had it
_MANY = 25  # fans, for their number to speak for a new item
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class Wording:
    def __init__(self, domain: str, own: str = "") -> None:
        """`own` is a dataset's, as `checked_wording` passed it."""
        self._domain, self._own = DOMAINS[domain], _templates(own)

    def tell(self, evidence: Evidence) -> str:
        form, slots = _form(evidence)
        counts, words = evidence.counts, self._words
        if time := counts.get("last", counts.get("until")):
            slots["date"] = day_of(time).strftime(words["date"])
        is_liked = counts.get("liked") or (evidence.kind == "base" and "liked_from" in counts)
        slots |= {
            "did": self._verb(evidence.event) or words["liked" if is_liked else "verb"],
            "item": evidence.item_name,
            "type": (evidence.type or "").replace("_", " "),
            "value": evidence.value_name,
        }
        keys = [f"types.{evidence.type}.{form}"] * (evidence.kind == "value")
        keys.append(f"{evidence.kind}.{form}")
        tables = self._own, _templates(default_wording())
        template = next(table[key] for table in tables for key in keys if key in table)
        given = {name: slot for name, slot in slots.items() if slot is not None}
        return Template(template).substitute(words | given)

    def _verb(self, kind: str | None) -> str | None:
        return kind and self._own.get(f"events.{kind}", verb_of(kind))

    @cached_property
    def _words(self) -> dict[str, str]:
        domain, stated = self._domain, _templates(default_wording()) | self._own
        usual = vars(domain) | {"nouns": f"{domain.noun}s"}
        words = {word: stated.get(f"words.{word}") or usual[word] for word in _WORDS}
        return dict.fromkeys(_SLOTS, "") | words


@cache
def default_wording() -> str:
    return (files("kgrec.results") / "wording.toml").read_text(encoding="utf-8")


def checked_wording(text: str, name: str) -> str:
    try:
        given = _templates(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise KgrecError(f"{name} is not TOML: {error}. `kgrec wording` prints a model.") from None
    known = {*_templates(default_wording()), *(f"words.{word}" for word in _WORDS)}
    for key, template in given.items():
        if re.sub(r"^types\..+\.", "value.", key) not in known and not key.startswith("events."):
            raise KgrecError(f"{name} has {key[:80]}, which `kgrec wording` does not list.")
        if not isinstance(template, str) or not template.strip():
            raise KgrecError(f"In {name}, {key[:80]} must be a text in quotes.")
        if not Template(template).is_valid() or {*Template(template).get_identifiers()} - _SLOTS:
            slots = ", ".join(f"${slot}" for slot in sorted(_SLOTS))
            raise KgrecError(f"In {name}, {key[:80]} may use only {slots}, and $$ for a $.")
    return text


def percent(part: float, whole: float) -> str:
    return f"{part / whole:.0%}" if part >= whole / 100 else f"{100 * part / whole:.1g}%"


def day_of(time: float) -> datetime:
    return _EPOCH + timedelta(seconds=time)


@cache
def _templates(text: str) -> dict[str, Any]:
    return _flat(tomllib.loads(text))


def _flat(table: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, entry in table.items():
        found |= _flat(entry, f"{prefix}{key}.") if type(entry) is dict else {prefix + key: entry}
    return found


def _form(evidence: Evidence) -> tuple[str, dict[str, object]]:
    """Which of its kind's sentences the counts allow, and the numbers for it."""
    counts = evidence.counts
    match evidence.kind:
        case "value" if evidence.item is not None:
            return "one", {}
        case "value" if counts.get("top", 0) > 1 and 2 * counts["top"] >= counts["liked"]:
            return "top", {"count": counts["top"], "rating": f"{counts['top_rating']:g}"}
        case "value":
            count = counts.get("liked") or counts["had"]
            return "many" if count > 1 else "single", {"count": f"{count:,}"}
        case "audience" if evidence.event == BASKET:
            return "basket", {}
        case "audience" | "group" if "both" in counts:
            form = "fans" if "liked_from" in counts else "other" if evidence.event else "shared"
            share = percent(counts["both"], counts["its_fans"])
            usual = percent(counts["fans"], counts["users"])
            return "plain" if evidence.kind == "group" else form, {"share": share, "usual": usual}
        case "repeat" if "days" in counts and is_cart(evidence.event or ""):
            return "cart", {}
        case "repeat" if (
            counts.get("days", 0) >= _REGULAR and counts["every"] > 1 and not evidence.event
        ):
            return "regular", {"count": counts["days"], "every": counts["every"]}
        case "repeat" if "days" in counts:
            return "several" if counts["days"] > 1 else "once", {"count": counts["days"]}
        case "base":
            return _of_base(counts)
    return "plain", {}


def _of_base(counts: dict[str, float]) -> tuple[str, dict[str, object]]:
    fans = {"count": f"{counts.get('fans', 0):,}", "year": counts.get("year")}
    if "recent" in counts:
        return "rising", {"count": f"{counts['recent']:,}"}
    if "year" in counts:
        return "release" if counts.get("fans", 0) >= _MANY else "new", {**fans}
    if "fans" not in counts:
        forms = {"personal": "taste", "unlifted": "far", "unexplained": "unexplained"}
        return next((form for mark, form in forms.items() if mark in counts), "plain"), {}
    if counts["fans"] >= _PRAISED * counts.get("had", math.inf):
        return "praised", {**fans, "share": percent(counts["fans"], counts["had"])}
    form = "widely" if counts["fans"] >= _WIDELY * counts["users"] else "counted"
    return form, {**fans, "share": percent(counts["fans"], counts["users"])}
