"""`puller report`: one HTML page that needs nothing but itself."""

from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from ...hosts.psycopg import Psycopg
from . import charts, wording
from .figures import read_figures


def write_report(db: Psycopg, out: Path, with_leads: bool) -> None:
    pages = Environment(
        loader=PackageLoader(__name__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters.update(wording.FILTERS)
    page = pages.get_template("page.html").render(
        vars(read_figures(db, with_leads)), charts=charts, with_leads=with_leads
    )
    out.write_text(page, encoding="utf-8")
