"""A training's result, for a terminal."""

from typing import TYPE_CHECKING

from kgrec.cli.output import print_table, print_text

if TYPE_CHECKING:
    from kgrec.api.training import Trained
    from kgrec.training.store import RunInfo

_PARTS = {"test": "New items", "repeats": "Repeats", "with_repeats": "Both in one list"}
_MANY_REPEATS = 1 / 3


def print_trained(trained: "Trained", *, details: bool = False) -> None:
    info, protocol = trained.info, trained.info.protocol
    how = f"from {info.start}" if info.start else f"{info.epochs} epochs"
    print_text(f"Run {info.name}: {info.model} on {info.dataset}, {how}")
    if not info.metrics:
        print_text(f"No test: no known user has liked a new item since.\n{trained.outcome}")
        return
    print_text(f"Test: {info.test_name}, {info.details[protocol.unit]:,} {protocol.unit}")
    if info.details.get("too_few_visits"):
        print_text("Too few users come back for a test on their next visit.")
    print_text()
    others = {info.details.get("rival"): "rival", protocol.baseline: protocol.baseline}
    others = {name: key for name, key in others.items() if key in info.metrics}
    intervals = {name: _interval(ends) for name, ends in info.details["intervals"].items()}
    print_table(
        ["", info.model, "95% interval", *map(str, others)],
        (
            [
                label(name),
                value,
                intervals.get(name),
                *(info.metrics[k][name] for k in others.values()),
            ]
            for name, value in info.metrics["test"].items()
        ),
    )
    if "repeats" in info.metrics:
        _print_repeats(info)
    for title in ("history length", "item popularity") if details else ():
        _print_groups(info, title)
    print_text(
        "\nThose figures are of the fit without the held-out rows. The run has since had all."
    )
    ours, rival = (
        info.metrics["test"].get("ndcg@10", 0),
        info.metrics.get("rival", {}).get("ndcg@10", 0),
    )
    if rival > ours:
        name = info.details["rival"]
        print_text(
            f"{info.model} loses to the simple model {name}: NDCG@10 {ours:.4f} against "
            f"{rival:.4f}. `kgrec train --model {name}` trains that."
        )
    if info.rating_scale:
        print_text(" ".join([info.rating_scale.describe(), *_dislikes(info.disliked_up_to)]))
    print_text(trained.outcome)


def label(metric: str) -> str:
    return metric.upper() if len(metric.partition("@")[0]) <= 4 else metric.capitalize()


def _print_repeats(info: "RunInfo") -> None:
    rows = []
    for part, title in _PARTS.items():
        about = info.details if part == "test" else info.details[part]
        own, rival = (
            info.metrics[part],
            info.metrics["rival" if part == "test" else f"rival_{part}"],
        )
        interval = _interval(about["intervals"]["ndcg@10"])
        rows.append([title, own["ndcg@10"], interval, rival["ndcg@10"], own["coverage@10"]])
    print_text()
    print_table(["", "NDCG@10", "95% interval", "Simple rival", "Coverage@10"], rows)
    if (share := info.details["repeat_share"]) >= _MANY_REPEATS:
        print_text(
            f"\n{share:.0%} of what users take on a visit, they have had before. Stored lists hold "
            "new items only: `kgrec recommend --seen` ranks both, and `--again` the repeats alone."
        )


def _print_groups(info: "RunInfo", title: str) -> None:
    protocol = info.protocol
    print_text()
    print_table(
        [title.capitalize(), protocol.unit.capitalize(), *map(label, protocol.shown)],
        (
            [f"{group['from']} to {group['to']}", *map(group.get, (protocol.unit, *protocol.shown))]
            for group in info.details[f"by_{title.replace(' ', '_')}"]
        ),
    )


def _interval(ends: list[float]) -> str:
    return "{:.4f} to {:.4f}".format(*ends)


def _dislikes(limit: float | None) -> list[str]:
    return [] if limit is None else [f"Those under {limit:.3g} count as dislikes and lift nothing."]
