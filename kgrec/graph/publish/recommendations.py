"""Recommendations as RECOMMENDED and ATTENDS edges, and back."""

import json
import math
import secrets
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

from kgrec.errors import KgrecError
from kgrec.graph.connection.database import Database
from kgrec.graph.connection.pipeline import batches
from kgrec.graph.datasets import Dataset
from kgrec.graph.read.lookup import unknown_user
from kgrec.results.explanation import Explanation, Recommendations
from kgrec.results.reasons import Basis, Evidence, Kind, Reason
from kgrec.results.wording import Wording

USERS_PER_BATCH = 200
_READ_ATTEMPTS = 3
_LARGEST_LIMIT = 2**31 - 1
_NUMBERS = ("score", "base", "base_lift", "rest", "rest_lift")
# The list on an edge for each number of its reasons.
_REASON_LISTS = {
    "attention": "reason_attention",
    "contribution": "reason_contributions",
    "lift": "reason_lifts",
    "affinity": "reason_affinities",
}


def read_recommendations(db: Database, dataset: Dataset, user: str, k: int) -> Recommendations:
    """A user's top k in the published run, or as many as are stored.

    Neo4j has no snapshots, so a list that is being replaced can be read in pieces. It is then read
    again, and in the end counts as empty.
    """
    limit = min(k, _LARGEST_LIMIT)
    for _ in range(_READ_ATTEMPTS):
        found = db.run("runs/read_recommendations", dataset=dataset.name, user=user, k=limit)
        if not found:
            raise unknown_user(db, dataset, user)
        require_published(dataset)
        stored, attention, config = found[0]
        personal_base = bool(json.loads(config or "{}").get("user_vector"))
        with suppress(LookupError):
            items = tuple(_explanation(item, user, dataset, personal_base) for item in stored)
            in_order = [item.rank for item in items] == list(range(1, len(items) + 1))
            if in_order and all(weight is not None for _, weight in attention):
                return Recommendations(
                    user, items, dict(attention), stored[0].get("as_of") if stored else None
                )
    return Recommendations(user, (), {})


def list_versions(db: Database, dataset: Dataset, users: Sequence[str]) -> list[object]:
    """For each user, something that changes whenever their published list does."""
    found = dict(db.one("runs/list_versions", dataset=dataset.name, users=users)["versions"])
    return [found.get(user) for user in users]


def replace_recommendations(
    db: Database, dataset: Dataset, results: Iterable[Recommendations]
) -> None:
    """Swap some users' edges of the published run, each user's in one transaction."""
    run = require_published(dataset)
    for batch in batches(results, USERS_PER_BATCH):
        users = [result.user for result in batch]
        with db.transaction() as transaction:
            transaction.run("runs/withdraw", load=dataset.load, users=users, run=run, stale=None)
            write_recommendations(transaction, dataset, run, batch)


def withdraw_recommendations(db: Database, dataset: Dataset, users: Sequence[str]) -> None:
    """Take back what every run says of these users. The upkeep asks the published one anew."""
    db.run("runs/withdraw", load=dataset.load, users=users, run=None, stale=dataset.published)


def retell(db: Database, dataset: Dataset) -> None:
    """Put the published sentences into the dataset's present wording."""
    wording, scope = Wording(dataset.domain, dataset.wording), {"load": dataset.load}
    for users in batches(db.one("export/users", **scope)["users"], USERS_PER_BATCH):
        stored = db.run("runs/read_evidence", users=users, run=dataset.published, **scope)
        told = [(edge, wording.tell(_stored_evidence(evidence)[0])) for edge, evidence in stored]
        db.run("runs/write_sentences", told=told, stamp=_stamp())


def require_published(dataset: Dataset) -> str:
    if dataset.published is None:
        raise KgrecError(f"{dataset.name} has no published run. Make one with `kgrec train`.")
    return dataset.published


def write_recommendations(
    db: Database, dataset: Dataset, run: str, results: Sequence[Recommendations]
) -> None:
    users = [
        {
            "id": result.user,
            "top": [_entry(item, n, result.as_of) for n, item in enumerate(result.items, 1)],
        }
        for result in results
    ]
    scope = {"load": dataset.load, "run": run}
    (written,) = db.one("runs/write_recommendations", users=users, stamp=_stamp(), **scope)
    if written != sum(len(result.items) for result in results):
        raise KgrecError(
            f"The run names users or items that are not in {dataset.name}. "
            "Train a new one with `kgrec train`."
        )
    weights = defaultdict(list)
    for result in results:
        for type_, weight in result.attention.items():
            weights[type_].append((result.user, float(weight)))
    if weights:
        db.run("runs/write_attention", types=list(weights.items()), **scope)


def _stamp() -> int:
    """Tells one writing of a list from any other."""
    return secrets.randbits(31)


def _entry(item: Explanation, rank: int, as_of: float | None) -> dict[str, Any]:
    """The item's id and the edge's properties. A stored list cannot hold a null."""
    if not math.isfinite(item.score):
        raise KgrecError(f"The run gives {item.name} the score {item.score}. Train a new one.")
    reasons = item.reasons
    properties = {
        "rank": rank,
        "basis": item.basis,
        "as_of": as_of,
        "sentence": item.sentence,
        "evidence": json.dumps([_stated(each) for each in item.evidence], ensure_ascii=False),
        **{name: float(getattr(item, name)) for name in _NUMBERS},
        **{key: [float(getattr(r, name)) for r in reasons] for name, key in _REASON_LISTS.items()},
        "reason_items": [r.item for r in reasons],
        "reason_types": [r.type for r in reasons],
        "reason_values": [r.value or "" for r in reasons],
        "reason_ratings": [math.nan if r.rating is None else float(r.rating) for r in reasons],
        "reason_given": [bool(r.given) for r in reasons],
    }
    return {"item": item.id, "properties": properties}


def _stated(evidence: Evidence) -> dict[str, Any]:
    return {key: value for key, value in vars(evidence).items() if value is not None}


def _explanation(
    stored: dict[str, Any], user: str, dataset: Dataset, personal_base: bool
) -> Explanation:
    reasons = tuple(_reason(stored, place) for place in range(len(stored["reason_items"])))
    if "evidence" in stored:
        evidence, sentence = _stored_evidence(stored["evidence"]), stored["sentence"]
    else:
        evidence = (_of_format_1(reasons, stored["basis"], stored["base_lift"]),)
        sentence = Wording(dataset.domain, dataset.wording).tell(evidence[0])
    return Explanation(
        user=user,
        reasons=reasons,
        domain=dataset.domain,
        personal_base=personal_base,
        sentence=sentence,
        evidence=evidence,
        **{key: stored[key] for key in ("id", "name", "rank", "basis", *_NUMBERS)},
    )


def _stored_evidence(text: str) -> tuple[Evidence, ...]:
    return tuple(Evidence(**each) for each in json.loads(text))


def _of_format_1(reasons: Sequence[Reason], basis: Basis, base_lift: float) -> Evidence:
    """Its edges have no evidence, so the strongest path is told, without counts."""
    if not reasons or (basis == "contribution" and reasons[0].lift <= 0):
        return Evidence("base", base_lift)
    top = reasons[0]
    named, own = (top.item, top.item_name), top.lift - top.affinity
    if own <= top.affinity:
        return Evidence(
            "attention" if basis == "attention" else "audience", top.affinity, {}, *named
        )
    kind: Kind = "link" if top.given else "value"
    return Evidence(kind, own, {}, *named, top.type, top.value, top.value_name)


def _reason(stored: dict[str, Any], place: int) -> Reason:
    item_name, value_name = stored["names"][place]
    item = stored["reason_items"][place]
    value = stored["reason_values"][place] or None
    rating = stored["reason_ratings"][place]
    return Reason(
        item=item,
        item_name=item_name or item,
        type=stored["reason_types"][place],
        value=value,
        value_name=value_name or value,
        **{name: stored[key][place] for name, key in _REASON_LISTS.items()},
        rating=None if math.isnan(rating) else rating,
        given=stored["reason_given"][place],
    )
