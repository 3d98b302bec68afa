import dataclasses
from xml.etree import ElementTree

import networkx as nx
import pandas as pd
import pytest

from kgrec import Contrast, Explanation, KgrecError, Reason
from kgrec.saving import save_table

HOSTILE = '<script>alert("x")</script> `&` \x1b[31m'


def reason(name, type_="director", value="Ridley Scott", lift=1.0, affinity=0.0, **more):
    value = None if type_ == "latent" else value
    return Reason(name, name, type_, value, value, 0.5, lift + 1, lift, affinity, **more)


def explanation(*reasons, base_lift=0.0, **more):
    score = 2 + sum(r.contribution for r in reasons)
    told = Explanation("ann", "7", "Blade Runner", score, 2, base_lift, reasons, domain="movie")
    return dataclasses.replace(told, **more)


def test_the_graph_and_the_frame_add_up_to_the_score():
    told = explanation(
        reason("Alien"), reason("Alien", "genre", "Sci-Fi"), reason("Heat", "latent")
    )
    graph = told.to_networkx()
    assert len(list(nx.all_simple_paths(graph, "user:ann", "item:7"))) == 3
    edges = nx.get_edge_attributes(graph, "contribution")
    assert graph.graph["base"] + sum(edges.values()) == told.score
    assert told.base + told.to_frame()["contribution"].sum() == told.score


def test_a_contrast_adds_up_to_the_gap():
    contrast = Contrast(
        explanation(reason("Alien"), reason("Alien", "genre"), reason("Heat", "latent")),
        explanation(reason("Alien", "latent", lift=-3), reason("Heat", lift=2)),
    )
    assert [(row.item, row.difference) for row in contrast.differences] == [
        ("Alien", 6),
        ("Heat", -1),
    ]
    assert contrast.gap == contrast.base_gap + 5


def test_titles_stay_text_in_svg_graphml_and_html(tmp_path):
    told = explanation(reason(HOSTILE, value=HOSTILE), name=HOSTILE, user=HOSTILE)
    shown = HOSTILE.replace("\x1b", "\\x1b")
    told.save(tmp_path / "why.svg")
    elements = list(ElementTree.parse(tmp_path / "why.svg").iter())
    assert shown in [element.text for element in elements]
    assert not any(element.tag.endswith("script") for element in elements)
    told.save(tmp_path / "why.graphml")
    assert nx.read_graphml(tmp_path / "why.graphml").nodes["item:7"]["name"] == shown
    assert "<script" not in told._repr_html_()
    assert "\x1b" not in told._repr_html_()


def test_an_unknown_picture_format_is_refused(tmp_path):
    with pytest.raises(KgrecError, match=r"\.svg or \.graphml"):
        explanation().save(tmp_path / "why.png")


def test_ids_stay_text_in_a_spreadsheet_and_exact_in_parquet(tmp_path):
    rows = pd.DataFrame({"item": ["=1+1", "@x", "-5", "007", "+a"], "user": "ann"})
    save_table([rows[:1], rows[1:]], tmp_path / "all.csv")
    save_table([rows[:1], rows[1:]], tmp_path / "all.parquet")
    written = pd.read_csv(tmp_path / "all.csv", dtype=str)
    assert written["item"].tolist() == ["'=1+1", "'@x", "-5", "007", "'+a"]
    assert pd.read_parquet(tmp_path / "all.parquet").equals(rows)
