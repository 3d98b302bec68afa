"""Whatever a file holds, a loader gives tables with every row accounted for, or its own error."""

import io
import os

import fuzz_cells
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from kgrec.loaders import amazon, kkbox, lastfm, movielens, rcf, recbole, sequences, table

from kgrec.errors import KgrecError

fuzzed = settings(
    max_examples=int(os.environ.get("KGREC_FUZZ_EXAMPLES", "40")),
    derandomize=True,
    deadline=None,
    database=None,
)
PIECES = [
    *",,;|\t\n\n\"'[]{}:/-. é\\\x1f\r１",
    *["u", "1", "12", "31", "2024", "1e999", "NA", "Jan", "T", "1705343400", "0001-01-01"],
    *["2024-01-31", " 18:30", "PM", "+02:00", "Z", "(1995)"],
]
noise = st.lists(st.sampled_from(PIECES), max_size=8).map("".join)
rows = st.lists(st.lists(noise, min_size=3, max_size=3), max_size=5)


def check(load=table.load, **options):
    try:
        tables = load(**options)
    except KgrecError:
        return
    assert len(tables.interactions) > 0
    assert load is rcf.load or tables.accounts[0].loaded == len(tables.interactions)
    assert not tables.values.isna().any(axis=None)
    assert not tables.items[["id", "name"]].isna().any(axis=None)
    for account in tables.accounts:
        assert account.read == account.loaded + account.merged + sum(
            s.rows for s in account.skipped
        )


def as_csv(header, rows, quoted):
    cell = (lambda text: '"' + text.replace('"', '""') + '"') if quoted else str
    return header + "\n" + "".join(",".join(map(cell, row)) + "\n" for row in rows)


@fuzzed
@given(rows, st.sampled_from(["rating", "time", "count", "title"]), st.booleans(), st.booleans())
def test_interactions(tmp_path_factory, rows, column, quoted, skip):
    path = tmp_path_factory.getbasetemp() / "fuzz.csv"
    path.write_bytes(as_csv(f"user,item,{column}", rows, quoted).encode())
    check(interactions=path, skip_bad_rows=skip)


@fuzzed
@given(
    rows,
    st.sampled_from(
        [
            ("items", "id,genre,other"),
            ("items", "id,year,title"),
            ("attributes", "item,type,value"),
            ("relations", "source,target,type"),
        ]
    ),
    st.booleans(),
)
def test_item_files(tmp_path_factory, rows, kind, quoted):
    events, path = (tmp_path_factory.getbasetemp() / name for name in ("events.csv", "fuzz.csv"))
    events.write_text("user,item\nu,1\n")
    path.write_bytes(as_csv(kind[1], rows, quoted).encode())
    check(interactions=events, skip_bad_rows=True, **{kind[0]: path})


@fuzzed
@given(st.one_of(st.binary(max_size=30), noise.map(str.encode)), st.sampled_from(["csv", "json"]))
def test_any_bytes(tmp_path_factory, content, suffix):
    path = tmp_path_factory.getbasetemp() / f"fuzz.{suffix}"
    path.write_bytes(content)
    check(interactions=path, skip_bad_rows=True)


@pytest.mark.parametrize("kind", range(len(fuzz_cells.KINDS)))
@fuzzed
@given(cells=st.lists(noise, min_size=1, max_size=4))
def test_cells(kind, cells):
    fuzz_cells.parse(kind, cells)


PUBLISHED = {
    "movielens": (
        lambda path, **options: movielens.load(
            path, credits=path / "credits.csv", imdb=path, **options
        ),
        {
            "ratings.dat": "1::1::4::881250949\n2::2::5::881250950\n",
            "movies.dat": "1::Birds, The (1963)::Horror\n2::Heat (1995)::Crime|Drama\n",
            "credits.csv": 'title,year,director,cast\nHeat,1995,Mann,"Al, Bob"\n',
            "title.basics.tsv": "tconst\ttitleType\tprimaryTitle\toriginalTitle\t"
            "startYear\tgenres\ntt1\tmovie\tHeat\tHeat\t1995\tCrime\n",
            "title.crew.tsv": "tconst\tdirectors\ntt1\tnm1\n",
            "title.principals.tsv": "tconst\tnconst\tcategory\ntt1\tnm2\tactor\n",
            "name.basics.tsv": "nconst\tprimaryName\nnm1\tMann\nnm2\tAl\n",
        },
    ),
    "rcf": (
        rcf.load,
        {"train.txt": "1\t1\n", "test.txt": "1\t2\n", "auxiliary-mapping.txt": "1|0,1|2|3\n"},
    ),
    "kkbox": (
        kkbox.load,
        {
            "train.csv": "msno,song_id\nu,s\n",
            "songs.csv": "song_id,genre_ids,artist_name,composer,lyricist\ns,1|2,A,B/C,D\n",
            "song_extra_info.csv": "song_id,name\ns,Song\n",
        },
    ),
    "lastfm": (
        lastfm.load,
        {
            "user_artists.dat": "userID\tartistID\tweight\n1\t5\t3\n",
            "artists.dat": "id\tname\n5\tA\n",
            "tags.dat": "tagID\ttagValue\n1\tpop\n",
            "user_taggedartists.dat": "userID\tartistID\ttagID\n1\t5\t1\n2\t5\t1\n",
        },
    ),
    "amazon": (
        amazon.load,
        {
            "Toys.json": '{"reviewerID":"u","asin":"A","overall":5,"unixReviewTime":1393372800}\n',
            "meta_Toys.json": '{"asin":"A","title":"<b>T","category":["a","b"],"also_buy":["A"]}\n',
        },
    ),
    "sequences": (
        sequences.load,
        {
            "train.txt": "0 1 2\n1 2\n",
            "kg_final.txt": "1 0 5\n",
            "relation_list.txt": "org_id remap_id\nfilm.actor 0\n",
            "a_item2attributes.json": '{"1": [3, 4]}',
        },
    ),
    "recbole": (
        recbole.load,
        {
            "a.inter": "user_id:token\titem_id:token\ttimestamp:float\n1\t2\t3\n",
            "a.item": "item_id:token\tclass:token_seq\n2\ta b\n",
            "a.link": "item_id:token\tentity_id:token\n2\te\n",
            "a.kg": "head_id:token\trelation_id:token\ttail_id:token\ne\tf.actor\tp\n",
        },
    ),
}


def damaged(content, draw):
    """Some of the bytes, up to all that follow, replaced by noise."""
    start = draw(st.integers(0, len(content)))
    end = start + draw(st.sampled_from([0, 1, 2, 5, len(content)]))
    return content[:start] + draw(noise).encode() + content[end:]


@pytest.mark.parametrize("source", PUBLISHED)
@settings(fuzzed, max_examples=fuzzed.max_examples // 3)
@given(data=st.data(), skip=st.booleans())
def test_published_layouts(tmp_path_factory, source, data, skip):
    load, files = PUBLISHED[source]
    folder, victim = tmp_path_factory.mktemp(source), data.draw(st.sampled_from(list(files)))
    for name, text in files.items():
        content = damaged(text.encode(), data.draw) if name == victim else text.encode()
        (folder / name).write_bytes(content)
    check(load, path=folder, skip_bad_rows=skip)


@fuzzed
@given(st.data())
def test_damaged_parquet(tmp_path_factory, data):
    whole = io.BytesIO()
    pd.DataFrame({"user": ["u", "v"], "item": [1, 2], "tag": [["a"], []]}).to_parquet(whole)
    content = whole.getvalue()
    at = data.draw(st.integers(0, len(content) - 1))
    path = tmp_path_factory.getbasetemp() / "fuzz.parquet"
    path.write_bytes(
        content[:at] + data.draw(st.binary(min_size=1, max_size=1)) + content[at + 1 :]
    )
    check(interactions=path, skip_bad_rows=True)
