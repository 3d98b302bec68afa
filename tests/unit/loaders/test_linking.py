import pandas as pd
import pytest
from kgrec.loaders.films.linking import link
from kgrec.loaders.films.titles import split_year, with_year


def frame(*titles, **columns):
    names, years = split_year(pd.Series(titles))
    return pd.DataFrame({"title": names, "year": years, **columns})


@pytest.mark.parametrize(
    ("listed", "name"),
    [
        ("Usual Suspects, The (1995)", "The Usual Suspects (1995)"),
        ("Big Blue, The (Grand bleu, Le) (1988) ", "The Big Blue (Le Grand bleu) (1988)"),
        ("Enfer, L' (1994)", "L'Enfer (1994)"),
        ("Land Before Time III (1995) (V)", "Land Before Time III (1995)"),
        ("Good, the Bad and the Ugly, The (1966)", "The Good, the Bad and the Ugly (1966)"),
        ("Die, Mommie, Die (2003)", "Die, Mommie, Die (2003)"),
        ("1984", "1984"),
    ],
)
def test_names_read_naturally(listed, name):
    assert with_year(*split_year(pd.Series([listed]))).tolist() == [name]


@pytest.mark.parametrize(
    ("film", "listed"),
    [
        ("Mostro, Il (1994)", "The Monster (Il Mostro) (1994)"),
        ("Amelie & Co (2001)", "AMÉLIE AND CO. (2002)"),
        ("Twelve Monkeys (1995)", "12 Monkeys (1995)"),
        ("Ferryman, The (2012)", "Ferryman (2012)"),
        ("Alien (1979)", "Alien"),
    ],
)
def test_one_film_under_two_titles(film, listed):
    assert link(frame(film), frame("Other (1977)", listed)).found == {0: 1}


@pytest.mark.parametrize(
    ("film", "listed"),
    [
        ("Psycho (1960)", ["Psycho (1998)"]),
        ("Alien (1979)", ["Aliens (1986)"]),
        ("Police Academy 2 (1985)", ["Police Academy 3 (1985)"]),
        ("Emma (1996)", ["Emma (1996)", "Emma (1997)"]),
        ("Emma (1996)", ["Emma (1997)", "Emma"]),
        ("Emma (1996)", ["Emma (1998)"]),
        ("Ferryman, The (2012)", ["Ferryman (2013)"]),
        ("Hard (1988)", ["Die Hard (1988)"]),
        ("Brann (2011)", ["Brann: Tales of the North (2011)"]),
        ("One (The Movie) (2011)", ["Other (The Movie) (2011)"]),
        ("Emma (1996)", ["Emma (1996)", "Emma (1996)"]),
        ("Psycho (1960)", ["Psycho", "Psycho"]),
        ("Kill Bill (2003)", ["Kill Bill: Vol. 1 (2003)", "Kill Bill: The Making (2003)"]),
    ],
)
def test_a_doubtful_film_gets_no_link(film, listed):
    assert not link(frame(film), frame(*listed)).found


def test_a_film_that_is_found_exactly_is_not_given_to_its_namesake():
    assert link(frame("Saw (2003)", "Saw (2004)"), frame("Saw (2004)")).found == {1: 0}


def test_namesakes_are_told_apart_by_kind_and_genre():
    catalogue = frame(
        *["Crash (1996)"] * 3, genres=["Drama", "Comedy", "Drama"], feature=[False, True, True]
    )
    assert link(frame("Crash (1996)", genres="Drama|Thriller"), catalogue).found == {0: 2}


@pytest.mark.parametrize(
    ("film", "listed"),
    [
        ("Star Wars (1977)", "Star Wars: Episode IV - A New Hope (1977)"),
        ("Return of the Jedi (1983)", "Star Wars: Episode VI - Return of the Jedi (1983)"),
        ("Shawshank Redemtion, The (1994)", "The Shawshank Redemption (1994)"),
    ],
)
def test_less_than_the_whole_title_needs_genres_and_a_catalogue_of_all_films(film, listed):
    films = frame(film, genres="Action|Adventure|War")

    def found(genres, reference):
        return link(films, frame(listed, genres=genres), reference).found

    assert found("Action, Adventure", reference=True) == {0: 0}
    assert not found("Action, Adventure", reference=False)
    assert not found("Action, Adventure, Animation", reference=True)
    assert not found("", reference=True)


def test_two_versions_each_find_their_own_year():
    both = frame("Saw (2003)", "Saw (2004)")
    assert link(both, both[::-1]).found == {0: 0, 1: 1}


def test_a_title_alone_does_not_count_where_the_dated_rows_show_namesakes():
    films = frame("Heat (1995)", "Crash (1996)", "Alien (1979)")
    assert link(films, frame("Heat (1995)", "Crash (1996)", "Alien")).found == {0: 0, 1: 1, 2: 2}
    links = link(films, frame("Heat (1995)", "Crash (2004)", "Alien"))
    assert (links.found, links.ambiguous) == ({0: 0}, {2: [2]})
