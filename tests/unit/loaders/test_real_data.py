import numpy as np
import pandas as pd
import pytest
from kgrec.loaders import amazon, kkbox, lastfm, movielens, sequences, table


def sizes(tables):
    return tables.interactions["user"].nunique(), len(tables.items), len(tables.interactions)


def test_ml_100k_gets_the_right_directors(real_data, values_of):
    credits = real_data / "credits" / "ml-1m-credits.csv"
    tables = movielens.load(real_data / "ml-100k", credits)
    assert sizes(tables) == (943, 1682, 100_000)
    directed = tables.values[tables.values["type"] == "director"]
    assert directed["item"].nunique() >= 1630
    assert values_of(tables, "50", "director") == ["George Lucas"]
    assert values_of(tables, "185", "director") == ["Alfred Hitchcock"]

    links = pd.read_csv(real_data / "credits" / "ml-100k-links.csv", dtype=str)
    listed = links.merge(pd.read_csv(credits, dtype=str), left_on="ml1m_id", right_on="MovielensID")
    both = directed.merge(listed, left_on="item", right_on="ml100k_id")
    differing = {row.title for row in both.itertuples() if row.name not in str(row.Director)}
    assert differing == {"Boys, Les (1997)"}  # which those links take for "The Boys" of 1998


def spoiled_credits(real_data, seed):
    """As a streaming catalogue has them. Each row's director is the id of its true film, if any."""
    random = np.random.default_rng(seed)
    films = movielens.load(real_data / "ml-latest-small").items.dropna(subset="year")
    credited = pd.read_csv(real_data / "credits" / "ml-latest-small-credits.csv", dtype=str)
    titles = films["name"].str.replace(r" \(.*\)$", "", regex=True)
    rows = pd.DataFrame({"title": titles, "year": films["year"], "type": "Movie"})

    def others(share, apart, **columns):
        some = rows.sample(frac=share, random_state=random)
        return some.assign(year=some["year"] + random.choice(apart, len(some)), **columns)

    true = rows.assign(director=films["id"])[films["id"].isin(credited["movieId"])].copy()
    true["year"] += random.choice([-1, 0, 1], len(true), p=[0.1, 0.8, 0.1])
    mixed = pd.concat(
        [
            true,
            others(0.1, [*range(-40, -1), *range(2, 20)]),
            others(0.005, [-1, 1]),
            others(0.05, [-1, 0, 1], type="TV Show"),
            others(0.05, [0], title=lambda some: some["title"] + ": The Untold Story"),
        ],
        ignore_index=True,
    )
    mixed["year"] = mixed["year"].mask(random.random(len(mixed)) < 0.1)
    return mixed.fillna({"director": "someone else"}).sample(frac=1, random_state=random)


@pytest.mark.parametrize("seed", range(2))
def test_a_spoiled_catalogue_gives_hardly_a_wrong_film(real_data, seed):
    values = movielens.load(real_data / "ml-latest-small", spoiled_credits(real_data, seed)).values
    directed = values[values["type"] == "director"]
    assert len(directed) > 6900
    assert (directed["item"] != directed["id"]).mean() < 0.003


def test_a_shops_export_as_it_is(real_data):
    tables = table.load(real_data / "online-retail" / "online_retail.csv.gz")
    lines = pd.read_csv(real_data / "online-retail" / "online_retail.csv.gz")
    bought = lines[lines["CustomerID"].notna() & (lines["Quantity"] > 0)]
    assert tables.interactions["count"].sum() == bought["Quantity"].sum()
    assert tables.accounts[0].skipped[0].rows == 88_652
    assert tables.items["name"][0] == "WHITE HANGING HEART T-LIGHT HOLDER"
    assert tables.ordered
    assert tables.values.empty


def test_amazon_beauty(real_data):
    tables = sequences.load(real_data / "amazon-beauty")
    assert sizes(tables) == (22_363, 12_101, 198_502)
    assert (tables.ordered, tables.values["id"].nunique()) == (True, 637)


def test_imdb_titles_agree_with_links_csv(real_data, tmp_path):
    release = real_data / "ml-latest-small"
    for name in ("ratings.csv", "movies.csv"):
        (tmp_path / name).write_bytes((release / name).read_bytes())
    by_links, by_title = (
        set(movielens.load(folder, imdb=real_data / "imdb-excerpt").values.itertuples(index=False))
        for folder in (release, tmp_path)
    )
    assert by_title <= by_links
    assert len(by_title) > 0.99 * len(by_links)


def test_lastfm(real_data):
    tables = lastfm.load(real_data / "hetrec2011-lastfm-2k")
    assert sizes(tables) == (1892, 17_632, 92_834)
    assert tables.accounts[2].skipped[0].rows == 1538


def test_kkbox_swallows_no_row(real_data):
    tables = kkbox.load(real_data / "kkbox-excerpt")
    assert [account.read for account in tables.accounts] == [19_999, 39_999, 40_147]
    assert not tables.values["name"].isin(["Various Artists", "佚名", "Jr."]).any()


def test_amazon(real_data):
    tables = amazon.load(real_data / "amazon-magazines")
    assert (tables.accounts[0].read, len(tables.items)) == (2375, 157)
    assert not tables.items["name"].str.contains("<|&amp;").any()
