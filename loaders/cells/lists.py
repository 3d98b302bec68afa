"""How a column writes lists: `a|b`, `a; b`, `['a', 'b']` or, where it shows so, `a, b`."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from kgrec.tables import among

from ..reading.rows import LIST_MARK
from .values import split_at

# A comma, unless it is inside brackets or belongs to a name such as "Sammy Davis, Jr."
_COMMA = r",(?![^()]{0,200}\))(?!\s*(?i:jr|sr|ii|iii|inc|ltd|llc|co|the)\.?\s*(?:[,|;/]|$))"
_LABELS = r".*(?:genres?|tags?|keywords?|topics?|categories)"
PEOPLE = r".*(?:cast|(?:actor|director|star|author|writer|artist|composer|lyricist|creator)s?)"
_ENOUGH = 20  # different cells, to tell that the parts do not recur


@dataclass(frozen=True)
class Lists:
    """The cells are taken to share one `mark`.

    Where that is not the comma, a comma splits a cell only if the column knows one of its parts,
    so that "Earth, Wind & Fire" stays whole.
    """

    separator: str | None = None  # which alone splits
    mark: str = ""  # "" where the column has shown no list

    @classmethod
    def of(cls, cells: pd.Series, kind: str, before: "Lists | None" = None) -> "Lists | None":
        """Of `unpacked` cells. None if neither they nor what came `before` settle their commas."""
        if before and before.separator is not None:
            return before
        texts = cells[~cells.str.startswith(LIST_MARK)].drop_duplicates()
        for mark in "|;\n":
            if (before and before.mark == mark) or texts.str.contains(mark, regex=False).any():
                return cls(mark=mark)
        return before or _by_commas(texts, kind)

    def split(self, cells: pd.Series, known: Sequence[str] = ()) -> pd.Series:
        listed = cells.str.startswith(LIST_MARK)
        elements, texts = split_at(cells[listed], LIST_MARK), cells[~listed]
        if self.separator is not None:
            parts = split_at(texts, re.escape(self.separator or LIST_MARK))
        elif self.mark == ",":
            parts = split_at(texts, _COMMA)
        else:
            marked = texts.str.contains(self.mark or LIST_MARK, regex=False)
            parts, rest = split_at(texts[marked], re.escape(self.mark or LIST_MARK)), texts[~marked]
            pieces = split_at(rest, f";|{_COMMA}")
            is_known = among(pieces, pd.concat([elements, parts, rest])) | pieces.isin(known)
            has_known = is_known.groupby(level=0).any()
            whole = has_known.index[~has_known]
            parts = pd.concat([parts, pieces.drop(whole), rest[whole]])
        together: pd.Series = pd.concat([elements, parts])
        return together.sort_index(kind="stable")


def _by_commas(cells: pd.Series, kind: str) -> Lists | None:
    parts = split_at(cells, _COMMA).str.casefold()
    in_list = parts.index.duplicated(keep=False)
    listed, alone = parts[in_list], parts[~in_list]
    if listed.empty:
        return Lists()
    first, last = (listed[~listed.index.duplicated(keep)] for keep in ("first", "last"))
    later = listed[listed.index.duplicated()]
    # A given name recurs too, as in "Quill, Mabel" and "Stone, Mabel", but keeps its place.
    recurring = (among(listed, alone) | (among(listed, first) & among(listed, later))).mean()
    if last.str.contains("& |\\band ").all() and not recurring:  # "Clothing, Shoes & Jewelry"
        return Lists()
    are_full_names = re.fullmatch(PEOPLE, kind) and first.str.contains(" ").mean() > 0.6
    if are_full_names or re.fullmatch(_LABELS, kind):
        return Lists(mark=",")
    if len(cells) >= _ENOUGH and len(first) < 0.1 * len(cells):
        return Lists()
    if recurring >= 0.5:
        return Lists(mark=",")
    are_pairs = len(later[~later.str.contains(r"\d")]) < 1.1 * len(first)
    return Lists(separator=";") if len(cells) >= _ENOUGH and are_pairs and recurring < 0.1 else None
