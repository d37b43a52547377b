"""Tables to ask questions of."""

from pathlib import Path

from support import ROOT

from tabwright.core.settings import load_settings
from tabwright.questions.asking import strict_catalog
from tabwright.sandbox.running import run

NURSERY = ROOT / "datasets" / "nursery"
PLANTS, ORDERS = NURSERY / "plants.csv", NURSERY / "orders.csv"


def catalog_of(*files, **settings):
    return strict_catalog(list(map(Path, files)), load_settings(cache=Path("cache"), **settings))


def ran(code, engine="sql", *files, seconds=60):
    catalog = catalog_of(*files or [PLANTS])
    return run(code, engine, catalog, catalog, seconds).rows
