"""The command `tabwright review`, which serves the page for checking cells."""

import sys
from contextlib import closing, suppress
from typing import Annotated

from typer import Option

from tabwright.cli import options, output
from tabwright.core.errors import UsageError


def command(
    db: options.Db = None,
    port: Annotated[int, Option(min=0, max=65535, help="The port on 127.0.0.1.", show_default="a free one")] = 0,
    checks: Annotated[
        int | None, Option("--audit", metavar="N", help="Check N cells drawn by chance, to learn the error rate.")
    ] = None,
    seed: Annotated[int | None, Option(min=0, max=2**31, help="Draw a new audit with this seed.")] = None,
    memory: Annotated[
        bool | None, Option(help="Let later runs on this database recall these corrections.", show_default="memory")
    ] = None,
    model: options.Model = None,
    base_url: options.BaseUrl = None,
    locale: options.Locale = None,
    password: options.Password = None,
    as_json: options.Json = False,
    verbose: options.Verbose = False,
) -> None:
    """Check and correct cells beside their sources, in a browser."""
    settings = options.settings_from(locals())
    from tabwright.questions.conversation import Conversation
    from tabwright.review.server import serve
    from tabwright.review.service import ReviewService
    from tabwright.runs.runtime import Reporter

    def announce(url: str) -> None:
        output.print_json({"url": url}) if as_json else output.say(output.results, f"Open {url} (Ctrl-C ends it)")
        sys.stdout.flush()

    if seed is not None and checks is None:
        raise UsageError("--seed goes with --audit.")
    service = ReviewService(settings)
    asked = Conversation((), settings, Reporter(), service.lock, follows=False)
    with closing(service), closing(asked), suppress(KeyboardInterrupt):
        if checks is not None:
            service.begin_audit(checks, seed)
        serve(service, asked.ask, port, announce)
