"""Other people's catalogues of films, joined to a release."""

import json

import pandas as pd
import pytest
from kgrec.loaders import movielens

from kgrec.errors import KgrecError

TWO = ["Glass Orchard (1974),Drama", "Tidewater (2013),Drama"]


@pytest.fixture
def load(write, tmp_path):
    def load_with(credits=None, films=TWO, links=None, **options):
        listed = "".join(f"{number},{film}\n" for number, film in enumerate(films, 1))
        write("ml/movies.csv", "movieId,title,genres\n" + listed)
        write("ml/ratings.csv", "userId,movieId,rating,timestamp\n1,1,4.0,1000000000\n")
        if links:
            write("ml/links.csv", "movieId,imdbId,tmdbId\n" + links)
        given = write("credits.csv", credits) if isinstance(credits, str) else credits
        return movielens.load(tmp_path / "ml", given, **options)

    return load_with


def people(tables, kind="director"):
    return tables.values[tables.values["type"] == kind].groupby("item")["name"].agg(list).to_dict()


def test_parts_of_titles_namesakes_and_series_are_other_works(load):
    pairs = {
        "Mabel Quill's Garden (2007)": "Movie,Garden,2007",
        "Tidewater: The Movie (2007)": "Movie,Jo Pell: Late Show (The Movie),2007",
        "Brann (2011)": "Movie,Brann: Tales of the North,2011",
        "The Cross (2014)": "Movie,Across,2014",
        "The Ferryman (2012)": "Movie,Ferryman,2014",
        "Glass Orchard (2017)": "TV Show,Glass Orchard,2016",
        "The Lodge (2014)": "Movie,Alodge,2014",
    }
    credits = "type,title,year,director\n" + "".join(f"{row},Wrong\n" for row in pairs.values())
    tables = load(credits, [f"{film},Drama" for film in pairs])
    assert people(tables) == {}
    assert "0 ambiguous and 7 unmatched" in tables.notes[-1]


def test_a_remake_without_a_year_is_ambiguous_and_can_be_listed(load, tmp_path):
    films = ["Glass Orchard (1974),Drama", "Glass Orchard (2013),Drama", "=Sum (2001),Drama"]
    tables = load("title,cast\nGlass Orchard,Ann|Bo\n", films, unmatched=tmp_path / "left.csv")
    assert people(tables, "actor") == {}
    assert tables.accounts[-1].skipped[0].reason == "the title is ambiguous"
    assert "2 ambiguous and 1 unmatched" in tables.notes[-1]
    assert pd.read_csv(tmp_path / "left.csv").fillna("").to_numpy().tolist() == [
        [1, "Glass Orchard (1974)", "ambiguous", "Glass Orchard"],
        [2, "Glass Orchard (2013)", "ambiguous", "Glass Orchard"],
        [3, "'=Sum (2001)", "unmatched", ""],
    ]


def test_two_works_of_one_title_and_year_are_not_merged(load):
    rows = "Tidewater,2013,Ann,Dramas\nTidewater,2013,Bo,Comedies\n"
    assert people(load("title,year,director,other\n" + rows)) == {}
    assert people(load("title,year,director,listed_in\n" + rows)) == {"2": ["Ann"]}


CREW = [{"job": "Editor", "name": "Di Dunn"}, {"job": "Director", "name": "Cy Cole"}]
CAST = [{"name": "Bo Birch", "order": 10}, {"name": "Ann Ash", "order": 2}]


@pytest.mark.parametrize(
    "columns",
    [
        {"cast_top3": ["Ann Ash|Bo Birch"], "crew": [json.dumps(CREW)]},
        {"cast": [repr(CAST)], "crew": [repr(CREW)]},
        {"cast": [CAST], "crew": [CREW]},
        {"Star1": ["Ann Ash"], "Star2": ["Bo Birch"], "Director": ["Cy Cole"]},
        {"actor_1_name": ["Ann Ash"], "actor_2_name": ["Bo Birch"], "director_name": ["Cy Cole"]},
        {"starring": ["Ann Ash, Bo Birch"], "stars": [4.5], "directed by": ["Cy Cole"]},
        {"name": ["Ann Ash", "Cy Cole", "Bo Birch"], "role": ["ACTOR", "DIRECTOR", "ACTOR"]},
    ],
)
def test_the_usual_shapes_of_cast_and_crew(load, columns):
    tables = load(pd.DataFrame(columns).assign(title="Glass Orchard", year=1974, budget=9))
    assert people(tables, "actor") == {"1": ["Ann Ash", "Bo Birch"]}
    assert people(tables) == {"1": ["Cy Cole"]}
    assert any("not used" in note and "'budget'" in note for note in tables.notes)
    assert not any("--credits" in note for note in tables.notes)


@pytest.mark.parametrize(
    "credits",
    [
        "imdb_id,director\ntt0000070,Ann\ntt0000001,Other\n",
        "url,imdb_link,director\nx,https://www.imdb.com/title/tt0000070/?ref=1,Ann\n",
        "tmdbId,title,year,director\n1,Renamed,2000,Ann\n99,Glass Orchard,1974,Other\n",
        "movie_id,title,director\n1,Tidewater,Ann\n",
        "id,director\ntt0000070,Ann\n",
    ],
)
def test_outside_ids_go_through_links_csv(load, credits):
    assert people(load(credits, links="1,0000060,50\n2,0000070,1\n")) == {"2": ["Ann"]}


def test_a_bare_id_is_tmdbs_if_it_covers_the_release(load):
    tables = load("id,director\n1,Ann\n50,Bo\n7,Other\n", links="1,0000060,50\n2,0000070,1\n")
    assert people(tables) == {"1": ["Bo"], "2": ["Ann"]}


def test_ids_that_slip_partway_give_no_film_its_neighbours_people(load):
    films = [f"{title} (1974),Drama" for title in ("Ash", "Birch", "Cole", "Dunn", "Elm")]
    tables = load("id,title,director,tmdb\n1,Ash,A,\n2,Birch,B,\n3,Cole,C,\n4,Elm,E,\n", films)
    assert people(tables) == {"1": ["A"], "2": ["B"], "3": ["C"], "5": ["E"]}
    assert "not used: 'tmdb'" in tables.notes[0]


def test_outside_ids_need_links_csv(load):
    with pytest.raises(KgrecError, match=r"no links\.csv"):
        load("imdb_id,director\ntt0000070,Ann\n")


def test_directors_come_from_the_principals_without_a_crew_file(load, write):
    basics = "tconst\ttitleType\tprimaryTitle\toriginalTitle\tstartYear\tgenres\n"
    write(
        "imdb/title.basics.tsv", basics + "tt1\tmovie\tGlass Orchard\tGlass Orchard\t1974\tDrama\n"
    )
    write(
        "imdb/title.principals.tsv",
        "tconst\tnconst\tcategory\ntt1\tn1\tdirector\ntt1\tn2\tactress\n",
    )
    names = write("imdb/name.basics.tsv", "nconst\tprimaryName\nn1\tCy Cole\nn2\tAnn Ash\n")
    tables = load(imdb=names.parent)
    assert (people(tables), people(tables, "actor")) == ({"1": ["Cy Cole"]}, {"1": ["Ann Ash"]})
