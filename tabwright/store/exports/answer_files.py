"""Write an answer as a table, or draw it."""

from contextlib import suppress
from pathlib import Path

import pyarrow

from tabwright.core.answer import MOST_CELLS, Answer
from tabwright.core.errors import UsageError
from tabwright.core.files import replacing
from tabwright.store.exports.export import write_csv, write_parquet, write_workbook

TABLES, PICTURES = (".csv", ".xlsx", ".parquet"), (".png", ".svg", ".pdf")
MOST_BARS, MOST_SERIES, LONGEST_LABEL = 60, 12, 40
FEWEST_POINTS_OF_A_LINE, INCHES = 3, (9, 5)


def write_answer(answer: Answer, file: Path) -> None:
    """Write an answer in the format that the file's ending names. A workbook also lists the withheld values."""
    with replacing(file) as path:
        if file.suffix.lower() == ".xlsx":
            sheets = {"answer": _table(answer), "withheld": pyarrow.Table.from_pylist(answer.withheld)}
            write_workbook({name: sheet.to_reader for name, sheet in sheets.items() if sheet.num_columns}, path)
        else:
            (write_csv if file.suffix.lower() == ".csv" else write_parquet)(_table(answer).to_reader(), path)


def draw_answer(answer: Answer, file: Path) -> None:
    """Draw an answer as lines over time, or else as bars. A second column of groups gives a series for each."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    frame = _table(answer).to_pandas()
    group, *others = frame.columns
    numbers = [name for name in others if frame[name].dtype.kind in "if"]
    series = [name for name in others if name not in numbers]
    if not numbers or len(series) > (len(numbers) == 1) or frame.duplicated([group, *series]).any():
        raise UsageError("No chart was drawn: it needs an answer with numbers for each of some groups.")
    frame = frame.pivot(index=group, columns=series[0], values=numbers[0]) if series else frame.set_index(group)
    is_time = (
        frame.index.astype(str).str.fullmatch(r"[12]\d{3}(-\d\d)*( [\d:]+)?").all()
        and len(frame) >= FEWEST_POINTS_OF_A_LINE
    )
    if len(frame.columns) > MOST_SERIES or (len(frame) > MOST_BARS and not is_time):
        raise UsageError(f"No chart was drawn: it holds at most {MOST_BARS} groups and {MOST_SERIES} series.")
    frame = (frame.sort_index() if is_time else frame).rename(index=lambda label: str(label)[:LONGEST_LABEL])
    with rc_context({"text.parse_math": False}), replacing(file) as path:  # A cell's text is no formula.
        figure = Figure(figsize=INCHES, layout="constrained")
        label = numbers[0] if len(numbers) == 1 else ""
        frame.plot(kind="line" if is_time else "bar", ax=figure.add_subplot(), ylabel=label, legend=frame.shape[1] > 1)
        if answer.withheld:
            figure.supxlabel(_caption(answer), fontsize="small")
        figure.savefig(path, format=file.suffix[1:].lower())


def _caption(answer: Answer) -> str:
    """Say how many withheld values a chart lacks, since it is shown without the answer's notes."""
    count, columns = len(answer.withheld), ", ".join(dict.fromkeys(cell["column"] for cell in answer.withheld))
    if count == 1:
        return f"1 withheld value of {columns} is not in this chart"
    return f"{'At least ' * (count == MOST_CELLS)}{count:,} withheld values of {columns} are not in this chart"


def _table(answer: Answer) -> pyarrow.Table:
    """Return an answer as a table with its dates typed, since they come from the sandbox as text."""
    table = answer.to_arrow()
    for at, name in enumerate(answer.columns or table.column_names):
        column = table.column(at)
        with suppress(pyarrow.ArrowInvalid):
            column = column.cast(pyarrow.date32()) if column.type == pyarrow.string() else column
        table = table.set_column(at, name, column)
    return table
