"""Film titles as MovieLens lists them, and as people read them."""

import re

import pandas as pd

_ARTICLES = "The|An?|L[ae]s?|L'|Los|El|Il|Lo|Gli|Der|Die|Das|Den|Det|De|Het|Une?|Una|Eine?|En|O|Os"
_MOVED_ARTICLE = re.compile(rf"([^()]+?), ({_ARTICLES})(?=\s*(?:$|[():]))")
_YEAR = r"\(((?:18|19|20)\d\d)(?:[-–]\d{0,4})?\)\)?(?:\s*\((?:V|TV)\))?\s*$"


def split_year(titles: pd.Series) -> tuple[pd.Series, pd.Series]:
    """Take "Usual Suspects, The (1995)" apart into "The Usual Suspects" and 1995."""
    years = titles.str.extract(_YEAR, flags=re.ASCII, expand=False).astype("float64")
    bare = titles.str.replace(_YEAR, "", regex=True).map(_natural)
    return bare.astype("str"), years.astype("Int64")


def with_year(titles: pd.Series, years: pd.Series) -> pd.Series:
    return titles + (" (" + years.astype("str") + ")").fillna("")


def _natural(title: str) -> str:
    """Put articles back in front, in second titles too."""
    return _MOVED_ARTICLE.sub(_article_first, " ".join(title.split()))


def _article_first(found: re.Match[str]) -> str:
    title, article = found.groups()
    if title.startswith(f"{article},"):  # "Die, Mommie, Die"
        return found[0]
    lead = "a.k.a. " if title.startswith("a.k.a. ") else ""
    return lead + article + " " * (article != "L'") + title.removeprefix(lead)
