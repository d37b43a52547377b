"""The command `tabwright review`, which serves the page for checking cells."""

import sys
from contextlib import closing, suppress
from typing import Annotated

from typer import Option

from tabwright.cli import options, output


def command(
    db: options.Db = None,
    port: Annotated[int, Option(min=0, max=65535, help="The port on 127.0.0.1.", show_default="a free one")] = 0,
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

    service = ReviewService(settings)
    asked = Conversation((), settings, Reporter(), service.lock, follows=False)
    with closing(service), closing(asked), suppress(KeyboardInterrupt):
        serve(service, asked.ask, port, announce)
