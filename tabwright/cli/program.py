"""The command `tabwright program`, which writes out the prompts."""

from pathlib import Path
from typing import Annotated

from typer import Option

from tabwright.cli import options, output


def command(
    out: Annotated[Path, Option(metavar="DIR", help="The folder for the program.")],
    run: Annotated[int | None, Option(metavar="N", help="Write the program of this run of the database.")] = None,
    db: options.Db = None,
    overwrite: options.Overwrite = False,
    as_json: options.Json = False,
    verbose: options.Verbose = False,
) -> None:
    """Write out the prompts for extraction, to edit by hand. It calls no model."""
    settings = options.settings_from(locals())
    from tabwright.modules.pipeline import Pipeline
    from tabwright.modules.program import FILE, Program
    from tabwright.store.programs import program_of_run

    program = Program.of(Pipeline()) if run is None else Program.model_validate(program_of_run(settings.db, run))
    program.export(out.expanduser(), overwrite)
    if as_json:
        output.print_json({"program": str(out)})
    else:
        output.say(output.results, f"Wrote {out / FILE}. Use it with --program {out}")
