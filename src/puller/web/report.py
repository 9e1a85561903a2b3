"""`puller report`: the console's overview, workflows and health as one page that needs nothing."""

from importlib.resources import files
from pathlib import Path

from ..hosts.psycopg import Psycopg
from .pages import render
from .screens.health import health
from .screens.leads import leads
from .screens.overview import overview
from .screens.workflows import workflows
from .visit import Visit

DEFAULT_PERIOD = "30d"


def write_report(db: Psycopg, out: Path, with_leads: bool, period: str | None = None) -> None:
    visit = Visit(db, "report", {"period": [period]} if period else {}, sees_people=with_leads)
    with db.snapshot():
        page = render(
            "report",
            visit=visit,
            now=db.value("SELECT now()"),
            style=(files("puller.web") / "static/console.css").read_text("utf-8"),
            overview=overview(visit, DEFAULT_PERIOD),
            workflows=workflows(visit, DEFAULT_PERIOD),
            health=health(visit),
            leads=leads(visit)["leads"] if with_leads else None,
        )
    out.write_text(page, encoding="utf-8")
