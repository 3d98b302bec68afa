"""From evidence to words, and which evidence a list tells."""

import numpy as np
import pandas as pd
import pytest
from synthetic import trained

from kgrec import Evidence, Explanation, KgrecError
from kgrec.explain.telling import Strand, Teller
from kgrec.request import Filters, History
from kgrec.results.wording import Wording, checked_wording, default_wording
from kgrec.serving.ranker import Ranker
from kgrec.tables import Tables

FANS = {"both": 31, "its_fans": 50, "fans": 90, "users": 1000}
JULY = 1_311_854_400


def value(type_="director", name="Ridley Scott", item=None, lift=1.0, **counts):
    return Evidence("value", lift, counts, item, item, type_, name, name)


def audience(item="Alien", lift=1.0, **counts):
    return Evidence("audience", lift, counts, item, item)


@pytest.mark.parametrize(
    ("evidence", "sentence"),
    [
        (
            value(had=5, liked=4, top=4, top_rating=5),
            "Directed by Ridley Scott: you rated 4 of their films 5 out of 5.",
        ),
        (value(had=3, liked=0), "Directed by Ridley Scott: you watched 3 of their films."),
        (
            value("shooting_place", "$item", "Heat", had=1, liked=1),
            "The same shooting place as Heat, which you liked: $item.",
        ),
        (
            audience(liked=1, liked_from=4, **FANS),
            "You liked Alien, and 62% of its fans liked this, against 9% of everyone.",
        ),
        (audience(liked=0), "Because you watched Alien."),
        (
            Evidence("repeat", 1, {"days": 4, "every": 30, "last": JULY}),
            "You watch this about every 30 days, last on 28 Jul 2011.",
        ),
        (
            Evidence("base", 1, {"recent": 1200, "until": JULY}),
            "Popular lately: 1,200 people watched it in the 30 days to 28 Jul 2011.",
        ),
    ],
)
def test_the_customers_sentence(evidence, sentence):
    assert Wording("movie").tell(evidence) == sentence


def test_the_account_comes_after_it_and_adds_up():
    evidence = audience(lift=0.5, **FANS), value(lift=2, had=3, liked=2)
    told = Explanation(
        "u", "7", "Heat", 9, 2, 0.25, (), rest_lift=3, sentence="S", evidence=evidence
    )
    assert told.sentences == [
        "S",
        "+2.00 from the director Ridley Scott: you chose 3 and liked 2.",
        "+0.50 from the audience of Alien: 31 of the 50 who chose it chose this, against 9% of "
        "everyone.",
        "+0.75 from all else, so +3.25 over a typical item.",
    ]


def test_own_wording_goes_before_every_default_that_it_covers():
    own = '[words]\nliked = "mochten"\n[value]\nmany = "Sie $did $count von $value, für 5 $$"'
    wording = Wording("movie", checked_wording(own, "de.toml"))
    assert wording.tell(value(had=2, liked=2)) == "Sie mochten 2 von Ridley Scott, für 5 $"
    assert wording.tell(audience(liked=0)) == "Because you watched Alien."
    assert checked_wording(default_wording(), "default.toml")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[value", "not TOML"),
        ('[value]\nmeny = "x"', "value.meny"),
        ("[value]\nmany = 5", "in quotes"),
        ('[value]\nmany = "$user"', r"only \$count"),
        ('[types.brand]\nmany = "${item.__class__}"', "may use only"),
    ],
)
def test_a_mistake_in_the_wording_is_named(text, message):
    with pytest.raises(KgrecError, match=message):
        checked_wording(text, "own.toml")


def tell(*strands, base=0.0):
    teller, on_base = Teller(), Evidence("base", base, {"fans": 9})
    from_paths = sum(strand.evidence.lift for strand in strands)
    return [teller.choose(rank, strands, on_base, from_paths)[0] for rank in range(1, 11)]


def test_a_list_starts_with_the_strongest_reason_and_goes_on_to_others():
    told = tell(Strand(audience("Alien")), Strand(audience("Heat", 0.7)))
    assert [each.item for each in told[:3]] == ["Alien", "Heat", "Alien"]
    assert tell(Strand(audience(lift=0.2)), base=3)[0].kind == "base"


def test_an_item_that_was_rated_low_is_not_put_to_the_customer():
    told = tell(Strand(audience("Alien"), is_welcome=False), Strand(audience("Heat", 0.3)))
    assert {each.item for each in told} == {"Heat"}


@pytest.mark.parametrize(
    ("both", "without", "is_cited"), [(5, 5, True), (4, 9, False), (9, 4, False)]
)
def test_a_share_of_other_users_needs_several_on_either_side(both, without, is_cited):
    groups = [["a", "b"]] * both + [["a", "x"]] * without + [["x", "y"], ["y", "z"]] * 30
    pairs = [
        (user, item)
        for user, items in enumerate(groups)
        for item in [*items, *(f"{kind}{user % 9}" for kind in "pqr")]
    ]
    rows = pd.DataFrame(pairs, columns=["user", "item"])
    ranker = Ranker(trained(Tables("few", rows).tidy(), "ease"))
    history = History.of(["a"], [np.nan])
    (told,) = ranker.recommend_one(None, history, 1, Filters(allow=["b"])).items
    assert told.evidence[0].item == "a"
    assert told.evidence[0].counts.get("both") == (both if is_cited else None)
