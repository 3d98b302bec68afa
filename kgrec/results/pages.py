"""The HTML and SVG templates. Whatever goes into them is escaped."""

from functools import cache
from textwrap import wrap

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from kgrec.terminal import printable


def render(template: str, **values: object) -> Markup:
    return Markup(_environment().get_template(f"{template}.jinja").render(values))


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("kgrec.results"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        # XML cannot hold control characters, even escaped.
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    environment.filters["lines"] = lambda text, width: wrap(
        text, width, max_lines=2, placeholder="…"
    )
    return environment
