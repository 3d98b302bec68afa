import gzip
import hashlib
import threading
import zipfile
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pandas as pd
import pytest
from kgrec.loaders import movielens
from kgrec.loaders.films import imdb

from kgrec.errors import KgrecError

FILMS = {"1": "Psycho (1960)", "2": "Psycho (1998)", "3": "Misérables, Les (1995)"}
RATINGS = [("7", "2", "4", "881250949"), ("7", "1", "5", "881250950"), ("8", "3", "3", "881250951")]


def lines(rows, separator):
    return "".join(separator.join(row) + "\n" for row in rows)


def films(separator, genres, quote=""):
    return lines([(id_, quote + title + quote, genres) for id_, title in FILMS.items()], separator)


RELEASES = {
    "ml-100k": {
        "u.data": lines(RATINGS, "\t").encode(),
        "u.item": films("|", "|||" + "|".join("0000000010000000000")).encode("latin-1"),
    },
    "ml-1m": {
        "ratings.dat": lines(RATINGS, "::").encode(),
        "movies.dat": films("::", "Drama").encode("latin-1"),
    },
    "ml-10M100K": {
        "ratings.dat": lines(RATINGS, "::").encode(),
        "movies.dat": films("::", "Drama").encode(),
    },
    "ml-32m": {
        "ratings.csv": ("userId,movieId,rating,timestamp\n" + lines(RATINGS, ",")).encode(),
        "movies.csv": ("movieId,title,genres\n" + films(",", "Drama", '"')).encode(),
    },
}
DUMPS = {
    "title.basics.tsv.gz": "tconst\ttitleType\tprimaryTitle\toriginalTitle\tstartYear\tgenres\n"
    "tt0000001\tmovie\tPsycho\tPsycho\t1960\tHorror\n"
    'tt0000002\ttvEpisode\t"Psycho\tPsycho\t1998\t\\N\n'
    "tt0000003\tmovie\tThe Wretched\tLes Misérables\t1995\tDrama\n",
    "title.crew.tsv.gz": "tconst\tdirectors\ntt0000001\tnm1\ntt0000002\t\\N\ntt0000003\tnm2,nm3\n",
    "title.principals.tsv.gz": "tconst\tnconst\tcategory\n"
    "tt0000001\tnm4\tactress\ntt0000001\tnm4\tactress\ntt0000001\tnm1\tdirector\n",
    "name.basics.tsv.gz": "nconst\tprimaryName\nnm1\tA. Same\nnm2\tA. Same\nnm3\tC\nnm4\tD\n",
}


@pytest.fixture
def release(write, tmp_path):
    def write_release(name="ml-100k"):
        for file, content in RELEASES[name].items():
            write(f"{name}/{file}", content)
        return tmp_path / name

    return write_release


@pytest.fixture
def dumps(write, tmp_path):
    for name, text in DUMPS.items():
        write(f"imdb/{name}", text)
    return tmp_path / "imdb"


@pytest.fixture
def site(tmp_path, monkeypatch):
    """Serves tmp_path in place of GroupLens and IMDb. Gives the list of paths requested."""
    requests = []

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *_):
            requests.append(self.path)

    with HTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        address = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setenv("KGREC_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(movielens, "ML_100K_URL", f"{address}/ml-100k.zip")
        monkeypatch.setattr(imdb, "DUMPS_URL", f"{address}/imdb")
        yield requests
        server.shutdown()


def zipped(folder, name, gzipped=False):
    path = folder / f"{name}.zip"
    with zipfile.ZipFile(path, "w") as archive:
        for file, content in RELEASES[name].items():
            packed = gzip.compress(content) if gzipped else content
            archive.writestr(f"{name}/{file}" + ".gz" * gzipped, packed)
    return path


@pytest.mark.parametrize("name", RELEASES)
def test_every_release_as_a_folder_and_a_zip(release, tmp_path, name):
    for path in (release(name), zipped(tmp_path, name, gzipped=True)):
        tables = movielens.load(str(path))
        assert (tables.name, tables.ordered, tables.domain) == (name, True, "movie")
        assert tables.interactions.iloc[0, :4].tolist() == ["7", "2", 4, 881250949]
        assert tables.items.iloc[2, :3].tolist() == ["3", "Les Misérables (1995)", 1995]
        assert tables.values["id"].tolist() == ["Drama"] * 3
        assert "--credits" in tables.notes[-1]


def test_ratings_without_times_are_not_ordered(release, write):
    folder = release("ml-1m")
    write("ml-1m/ratings.dat", lines([row[:3] for row in RATINGS], "::"))
    assert not movielens.load(folder).ordered


def test_missing_and_truncated_files(release, write):
    folder = release()
    write("ml-100k/u.info", "2 users\n3 items\n4 ratings\n")
    with pytest.raises(KgrecError, match=r"u\.data is truncated: it has 3 of the 4"):
        movielens.load(folder)
    (folder / "u.item").unlink()
    with pytest.raises(KgrecError, match=r"has no u\.item"):
        movielens.load(folder)
    folder = release("ml-1m")
    write("ml-1m/movies.dat", "1::Psycho (1960)::Drama\n")
    with pytest.raises(KgrecError, match=r"movies\.dat seems truncated"):
        movielens.load(folder)


def test_credits_of_another_release_join_by_title(release, write, values_of):
    text = (
        "movieId;Title;Year;Director;Cast;Plot\n"
        "1;Psycho;1998;Gus Van Sant;Vince Vaughn, Anne Heche;A remake.\n"
        "3;Psycho;1960;Alfred Hitchcock;;\n"
        "2;Heat;1995;Michael Mann;;\n"
    )
    tables = movielens.load(release(), credits=write("credits.csv", text))
    directors = [values_of(tables, id_, "director") for id_ in FILMS]
    assert directors == [["Alfred Hitchcock"], ["Gus Van Sant"], []]
    assert values_of(tables, "2", "actor") == ["Vince Vaughn", "Anne Heche"]
    assert tables.items["text"].fillna("").tolist() == ["", "A remake.", ""]
    assert "not used: 'movieId'" in tables.notes[0]
    assert "matched 2 of 3" in tables.notes[1]


def test_ids_that_titles_confirm_find_a_renamed_film(release, values_of):
    titles = ["Psycho (1960)", "Psycho (1998)", "The Wretched (1995)"]
    credits = pd.DataFrame({"id": [1, 2, 3], "title": titles, "director": list("ABC")})
    assert values_of(movielens.load(release(), credits), "3", "director") == ["C"]


def test_credits_with_only_foreign_ids_are_refused(release, write, values_of):
    path = write("credits.csv", "movieId,directors\n1,A\n900,B\n")
    with pytest.raises(KgrecError, match=r"another release.*--credits-by-id"):
        movielens.load(release(), credits=path)
    assert values_of(movielens.load(release(), path, credits_by_id=True), "1", "director") == ["A"]


def test_credits_that_match_nothing_say_so(release, write):
    tables = movielens.load(release(), write("credits.csv", "title,year,director\nHeat,1995,M\n"))
    assert "matched 0 of 3" in tables.notes[0]


def test_imdb_by_title_keeps_namesakes_apart(release, dumps, values_of):
    tables = movielens.load(release(), imdb=dumps)
    assert [values_of(tables, id_, "director") for id_ in FILMS] == [
        ["A. Same"],
        [],
        ["A. Same", "C"],
    ]
    assert tables.values["id"][tables.values["name"] == "A. Same"].tolist() == ["nm1", "nm2"]
    assert values_of(tables, "1", "actor") == ["D"]


def test_imdb_through_links_with_credits_for_the_rest(release, dumps, write, values_of):
    write("ml-32m/links.csv", "movieId,imdbId,tmdbId\n2,0000003,\n")
    credits = write("credits.csv", "movieId,director\n1,C\n2,Overruled\n")
    tables = movielens.load(release("ml-32m"), credits, dumps)
    assert values_of(tables, "2", "director") == ["A. Same", "C"]
    assert tables.values["id"][tables.values["name"] == "C"].tolist() == ["nm3", "nm3"]


def test_ml_100k_is_downloaded_once_and_verified(site, tmp_path, monkeypatch, capsys):
    with pytest.raises(KgrecError, match=r"Could not download.*404"):
        movielens.load()
    archive = zipped(tmp_path, "ml-100k")
    with pytest.raises(KgrecError, match="not the published file"):
        movielens.load()
    assert not [path for path in (tmp_path / "cache").rglob("*") if path.is_file()]
    checksum = hashlib.sha256(archive.read_bytes()).hexdigest()
    monkeypatch.setattr(movielens, "ML_100K_CHECKSUM", checksum)
    site.clear()
    assert [movielens.load().name for _ in range(2)] == ["ml-100k"] * 2
    assert site == ["/ml-100k.zip"]
    assert "licence" in capsys.readouterr().err


def test_imdb_is_downloaded_after_its_size_and_licence(site, release, dumps, capsys, values_of):
    assert values_of(movielens.load(release(), imdb="download"), "1", "actor") == ["D"]
    said = capsys.readouterr().err
    assert said.index("GB") < said.index("non-commercial") < said.index("Downloading")
    assert len(site) == 4
