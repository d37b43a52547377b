"""The confidence of stored cells: the calibration behind it, and tables without their doubtful cells."""

import json

import pyarrow

from tabwright.confidence.calibration import FEWEST_CELLS, Calibration, Marked
from tabwright.core.duck import Connection, quoted
from tabwright.core.schema import Schema
from tabwright.store.meta import get_meta, set_meta

GIVEN, FITTED = "program_calibration", "calibration"
DOUBTFUL = "support != 'unsupported' AND coalesce(confidence, 0) < ?"
_RATED = "signals IS NOT NULL AND producer != 'person'"


def calibration_of(connection: Connection, key: str = FITTED) -> Calibration:
    """Return the calibration in use, or with the key `GIVEN`, the one that came with a program."""
    return Calibration.model_validate(get_meta(connection, key) or {})


def adopt_calibration(connection: Connection, given: Calibration) -> None:
    """Make a program's calibration the starting point, which the reviewed cells then adjust."""
    if given.cells and given != calibration_of(connection, GIVEN):
        set_meta(connection, GIVEN, given.model_dump())
        recalibrate(connection)


def is_outgrown(connection: Connection) -> bool:
    """Whether the reviewed cells have doubled since the last fit. A fit rewrites every confidence, so it is rare."""
    fitted = calibration_of(connection).cells - calibration_of(connection, GIVEN).cells
    return len(_reviewed(connection)) >= max(2 * fitted, FEWEST_CELLS)


def recalibrate(connection: Connection) -> None:
    """Fit the calibration to the reviewed cells, and rate every stored cell by it."""
    calibration = calibration_of(connection, GIVEN).refitted(_reviewed(connection))
    if calibration == calibration_of(connection):
        return
    set_meta(connection, FITTED, calibration.model_dump())
    _register_chances(connection, calibration)
    query = f"UPDATE _cells SET confidence = chance, calibrated = ? FROM _chances WHERE signals = kind AND {_RATED}"
    connection.execute(query, [bool(calibration.cells)])


def cells_rated_by(connection: Connection, calibration: Calibration) -> str:
    """Return a FROM clause for `_cells` with the confidences of this calibration."""
    _register_chances(connection, calibration)
    return f"""(SELECT cell.* REPLACE (if({_RATED}, chance, confidence) AS confidence)
                FROM _cells cell LEFT JOIN _chances ON signals = kind ORDER BY cell.rowid)"""


def _register_chances(connection: Connection, calibration: Calibration) -> None:
    """Make `_chances` a table of each distinct set of signals and its confidence."""
    kinds = [text for (text,) in connection.execute(f"SELECT DISTINCT signals FROM _cells WHERE {_RATED}").fetchall()]
    chances = pyarrow.array([calibration.confidence(json.loads(text)) for text in kinds], pyarrow.float64())
    connection.register("_chances", pyarrow.table({"kind": pyarrow.array(kinds, "string"), "chance": chances}))


def hide_doubtful(connection: Connection, schema: Schema, least: float, calibration: Calibration | None = None) -> None:
    """Empty the cells whose confidence is below `least`, as stored or by a `calibration`, for this connection alone.

    Temporary tables hide the stored ones of the same names.
    """
    cells = cells_rated_by(connection, calibration) if calibration else "_cells"
    for table in schema.tables:
        names, name = [column.stored_name for column in table.columns], quoted(table.stored_name)
        kept = ", ".join(
            f"CASE WHEN list_contains(doubts.names, ?) THEN NULL ELSE own.{column} END AS {column}"
            for column in map(quoted, names)
        )
        connection.execute(
            f"""CREATE TEMP TABLE {name} AS SELECT own.* REPLACE ({kept}) FROM {name} own
                LEFT JOIN (SELECT document, row_index, list(column_name) AS names FROM {cells}
                           WHERE table_name = ? AND {DOUBTFUL} GROUP BY ALL) doubts
                ON own._document = doubts.document AND own._row = doubts.row_index ORDER BY own.rowid""",
            [*names, table.stored_name, least],
        )
    connection.execute(f"CREATE TEMP TABLE _cells AS FROM {cells} WHERE NOT ({DOUBTFUL})", [least])


def _reviewed(connection: Connection) -> list[Marked]:
    """Return the signals of each reviewed value, and whether the last decision on its cell agrees with it."""
    query = """SELECT first(signals ORDER BY id),
                      first(old_value ORDER BY id) IS NOT DISTINCT FROM last(value ORDER BY id)
               FROM _corrections WHERE undone IS NULL AND column_name IS NOT NULL
               GROUP BY document, digest, table_name, row_index, column_name ORDER BY min(id)"""
    return [(json.loads(signals), right) for signals, right in connection.execute(query).fetchall() if signals]
