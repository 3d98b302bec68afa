"""Any text as titles, lists, dates or numbers gives a result or kgrec's own error.

With atheris, this fuzzes by coverage: `python tests/fuzz_cells.py -max_total_time=600`.
"""

import sys
from contextlib import suppress
from importlib import import_module

import pandas as pd

from kgrec.errors import KgrecError


def parse(kind, cells):
    KINDS[kind % len(KINDS)](pd.Series(cells, range(2, len(cells) + 2), "str").str.strip())


def titles(cells):
    from kgrec.loaders.films.linking import link
    from kgrec.loaders.films.titles import split_year

    from kgrec.titles import closest

    names, years = split_year(cells)
    films = pd.DataFrame({"title": names, "year": years, "genres": "Action|War"})
    links = link(films, films[1:], reference=True)
    assert links.found.keys().isdisjoint(links.ambiguous)
    assert len(closest(cells.iloc[0], cells.tolist())) <= 5


def lists(cells):
    from kgrec.loaders.cells.lists import Lists
    from kgrec.loaders.cells.values import one_spelling, unpacked

    cells = unpacked(cells)
    values = (Lists.of(cells, "author") or Lists()).split(cells)
    spelt = one_spelling(pd.DataFrame({"type": "author", "id": values}))["id"]
    assert spelt.str.casefold().tolist() == values.str.casefold().tolist()
    assert values.index.isin(cells.index).all() and (values.str.len() > 0).all()


def parsed_by(module, function):
    def check(cells):
        from kgrec.loaders.reading.rows import Rows

        rows = Rows("fuzz", frame=cells.to_frame("cell"))
        with suppress(KgrecError):
            getattr(import_module(f"kgrec.loaders.cells.{module}"), function)(rows, "cell")
            assert rows.account().read == len(cells)
            assert (rows["cell"].dropna().abs() < float("inf")).all()

    return check


KINDS = [titles, lists, parsed_by("times", "parse_times"), parsed_by("numerals", "parse_counts")]

if __name__ == "__main__":
    import atheris

    with atheris.instrument_imports(include=["kgrec"]):
        for number in range(len(KINDS)):
            parse(number, ["1"])

    def one_input(data):
        text = data[1:].decode(errors="ignore").replace("\0", "")
        parse(sum(data[:1]), text.split("\n")[:8])

    atheris.Setup(sys.argv, one_input)
    atheris.Fuzz()
