"""Titles as they are compared, and what someone may have meant to type."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache

_COMPARED_CHARACTERS = 200
_CLOSE = 70  # of 100
_BRACKETS = r"\((?:a\.?k\.?a\.? )?([^()]*)\)"
_NUMBER_WORDS = {
    word: str(number)
    for words in (
        "i ii iii iv v vi vii viii ix x",
        "one two three four five six seven eight nine ten eleven twelve",
    )
    for number, word in enumerate(words.split(), 1)
}


@lru_cache(1 << 16)
def comparable(title: str) -> str:
    """A title without what differs between catalogues: case, accents and punctuation."""
    plain = unicodedata.normalize("NFKD", title.replace("&", " and ")).casefold()
    plain = re.sub(r"[\u0300-\u036f]|(?<=\w\w)['’]|['’](?=s\b)", "", plain)
    words = re.findall(r"[^\W_]+(?:\+\+|#)?", plain)
    return " ".join(_NUMBER_WORDS.get(word, word) for word in words)


def forms(title: str) -> list[str]:
    """The title without its brackets, and then the second titles in them."""
    if "(" not in title:
        return [title]
    return [re.sub(_BRACKETS, "", title).strip(), *re.findall(_BRACKETS, title)]


def spellings(title: str) -> list[str]:
    return list(dict.fromkeys(filter(None, map(comparable, forms(title)))))


def without_article(spelling: str) -> str:
    return re.sub(r"^(?:the|an?) ", "", spelling)


def closest(text: str, names: Sequence[str]) -> list[int]:
    """The places of up to five names that are close to the text, closest first."""
    from rapidfuzz import fuzz, process

    # Years and second titles would count against a name that is all but right.
    places = {
        (place, form): comparable(form) for place, name in enumerate(names) for form in forms(name)
    }
    typed = comparable(text[:_COMPARED_CHARACTERS])
    found = [
        place
        for scorer in (fuzz.ratio, fuzz.token_set_ratio, fuzz.WRatio)
        for _, _, (place, _) in process.extract(
            typed, places, scorer=scorer, score_cutoff=_CLOSE, limit=3
        )
    ]
    return list(dict.fromkeys(found))[:5]
