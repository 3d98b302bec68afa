"""Whether a run is good, and against what, in plain words."""

from kgrec.evaluation.protocol import SplitKind
from kgrec.training.store import RunInfo

_RIVALS = {
    "trending": "listing what is trending",
    "repeat": "listing what the user looked at, and then what is trending",
    "popular": "listing the most popular items",
    "ease": "EASE, a strong linear model",
    "ease-recent": "EASE, a strong linear model",
    "biases": "guessing from each user's and each item's mean",
}


def verdict(info: RunInfo) -> list[str]:
    """The first sentence says it, and the others say how it was found."""
    protocol, ours = info.protocol, info.metrics["test"]
    name = info.details.get("rival", protocol.baseline)
    theirs, key = info.metrics.get("rival", info.metrics[protocol.baseline]), protocol.headline
    low, high = info.details["intervals"][key]
    rival, is_better = _RIVALS.get(name, name), protocol.loss(ours) < protocol.loss(theirs)
    if low <= theirs[key] <= high:
        side = "ahead of" if is_better else "no better than"
        headline = f"Too close to call: it is {side} {rival}, but within the noise of this test."
    else:
        headline = f"Yes: it beats {rival}." if is_better else f"No: it loses to {rival}."
    tested = f"{info.details[protocol.unit]:,} {protocol.unit}"
    if protocol.rates:
        found = (
            f"We hid {tested} and had it predict them. It was off by {ours['mae']:.2f} on average, "
            f"and the simple model by {theirs['mae']:.2f}."
        )
    else:
        hidden = "the last visit" if protocol.split is SplitKind.VISIT else "some items"
        hidden = "the newest rows" if info.start else hidden
        found = (
            f"We hid {hidden} of {tested}. For {ours['hr@10']:.0%} of them, its top ten held an "
            f"item that they took. The best simple model managed {theirs['hr@10']:.0%}."
        )
    figures = (
        f"By {key.upper()}, the measure that decides, it has {ours[key]:.3f} against "
        f"{theirs[key]:.3f}. With other {protocol.unit} it could be {low:.3f} to {high:.3f}."
    )
    return [headline, found, figures]
