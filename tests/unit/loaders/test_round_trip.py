"""Whatever is written in a format that kgrec reads comes back as it was."""

from datetime import UTC, datetime

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from kgrec.loaders import table
from kgrec.loaders.films.linking import link
from kgrec.loaders.films.titles import split_year

seeded = settings(max_examples=12, derandomize=True, deadline=None, database=None)
words = st.text("ab0 ,;|\"'é中\\", min_size=1, max_size=5).map(lambda text: f"x{text}y")
ids = st.one_of(
    st.sampled_from(["007", "7", "NA", "null", "1e5", "12345678901234567890", "1.50"]),
    words,
)
moments = st.datetimes(datetime(1975, 1, 1), datetime(2025, 1, 1)).map(
    lambda moment: moment.replace(microsecond=0)
)
interactions = st.lists(
    st.tuples(ids, ids, st.integers(-4, 10).map(lambda halves: halves / 2), moments),
    min_size=1,
    max_size=6,
    unique_by=lambda row: row[:2],
)
WRITERS = {
    "a.csv": lambda frame, path: frame.to_csv(path, index=False),
    "a.csv.gz": lambda frame, path: frame.to_csv(path, index=False, sep=";", decimal=","),
    "a.tsv": lambda frame, path: frame.to_csv(path, index=False, sep="\t"),
    "a.parquet": lambda frame, path: frame.to_parquet(path),
    "a.pq": lambda frame, path: frame.astype({"user": "category"}).to_parquet(path),
    "a.jsonl": lambda frame, path: frame.to_json(
        path, orient="records", lines=True, date_format="iso"
    ),
    "a.xlsx": lambda frame, path: frame.to_excel(path, index=False),
}


def seconds(moment):
    return moment.replace(tzinfo=UTC).timestamp()


@pytest.mark.parametrize("name", WRITERS)
@seeded
@given(rows=interactions)
def test_interactions(tmp_path_factory, name, rows):
    columns = ["user", "item", "rating", "time"]
    path = tmp_path_factory.getbasetemp() / name
    WRITERS[name](pd.DataFrame(rows, columns=columns), path)
    loaded = table.load(path).interactions[columns].to_numpy().tolist()
    assert loaded == [[*row[:3], seconds(row[3])] for row in rows]


@pytest.mark.parametrize(
    ("pattern", "order", "ahead"),
    [
        ("%d/%m/%Y %H:%M:%S", "dmy", 0),
        ("%m/%d/%Y, %I:%M:%S %p", "mdy", 0),
        ("%d%m%Y%H%M%S", "dmy", 0),
        ("%d %B %Y %I:%M:%S%p", None, 0),
        ("%a %b %d %H:%M:%S -0500 %Y", None, -5),
        ("%Y-%m-%dT%H:%M:%S+02:00", None, 2),
        ("%Y/%m/%d %H:%M:%S GMT+0200", None, 2),
    ],
)
@seeded
@given(times=st.lists(moments, min_size=1, max_size=8))
def test_times(pattern, order, ahead, times):
    cells = [moment.strftime(pattern) for moment in times]
    frame = pd.DataFrame({"user": "u", "item": range(len(cells)), "time": cells})
    loaded = table.load(frame, time_format=order).interactions["time"]
    assert loaded.tolist() == [seconds(moment) - 3600 * ahead for moment in times]


@pytest.mark.parametrize("listed", [list, str, "|".join], ids=["list", "Python", "bars"])
@seeded
@given(cells=st.lists(st.lists(words, max_size=3, unique=True), min_size=1, max_size=4))
def test_lists_of_values(listed, cells):
    separator = None if listed in (list, str) else "|"
    if separator:
        cells = [[value for value in cell if separator not in value] for cell in cells]
    items = pd.DataFrame({"item": range(len(cells)), "tag": [listed(cell) for cell in cells]})
    values = table.load(items.assign(user="u"), relation=["tag"], list_separator=separator).values
    expected = [[str(item), value] for item, cell in enumerate(cells) for value in cell]
    assert values[["item", "id"]].to_numpy().tolist() == expected


@seeded
@given(
    st.lists(st.text("abcdeéö", min_size=3, max_size=6), min_size=1, max_size=3),
    st.integers(1900, 2030),
)
def test_titles(words, year):
    def films(*titles):
        return pd.DataFrame(
            dict(zip(["title", "year"], split_year(pd.Series(titles)), strict=True))
        )

    title = " ".join(words)
    listed = films(
        f"The {title} 2 ({year})",
        f"THE  {title.upper()}! ({year + 1})",
        f"The {title} ({year - 2})",
    )
    assert link(films(f"{title}, The ({year})"), listed).found == {0: 1}
