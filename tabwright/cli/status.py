"""The command `tabwright status`, which shows progress and failures."""

from tabwright import api
from tabwright.cli import output
from tabwright.cli.options import Db, Json, Verbose
from tabwright.review import audit_lines


def command(db: Db = None, as_json: Json = False, verbose: Verbose = False) -> None:
    """Show progress and failures, also while a run goes on."""
    status = api.status(db)
    if as_json:
        output.print_json(status)
        return
    lines = ["Documents: " + ", ".join(f"{count:,} {name}" for name, count in status["documents"].items())]
    lines += [f"Table {name}: {output.counted(count, 'row')}" for name, count in status["tables"].items()]
    if run := status["last_run"]:
        counts = f"{output.outcome(run)} of {run['total']:,}; {output.spending(run)}"
        lines.append(f"Last run, {run['state']}: {counts} (run:{run['id']})")
        if run["error"]:
            lines.append(f"It {'stopped because' if run['state'] == 'stopped' else 'went wrong'}: {run['error']}")
        lines += output.pruned(run["pruned_documents"] or [], "Pruned")
    lines += output.fill_rates(status["fill_rates"])
    lines += audit_lines.findings(status["audit"]) if status["audit"] else []
    for line in lines:
        output.say(output.results, line)
    output.print_warnings(output.results, status)
    output.print_failures(output.results, status["failures"], len(status["failures"]))
    unlisted = status["documents"]["partial"] + status["documents"]["failed"] - len(status["failures"])
    if unlisted:
        output.say(output.results, f"{unlisted:,} more are in the table _documents.")
