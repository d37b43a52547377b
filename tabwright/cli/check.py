"""The command `tabwright check`, which shows what a model can do."""

from typing import Annotated

from typer import Option

from tabwright.cli import output
from tabwright.cli.options import BaseUrl, Json, Model, Verbose, settings_from

ContextTokens = Annotated[int | None, Option(metavar="N", help="The model's context size, if its server gives none.")]
FEATURES = {
    "schemas": "Reply schemas",
    "tools": "Native tool calls",
    "images": "Images",
    "logprobs": "Log probabilities",
}


def command(
    model: Model = None,
    base_url: BaseUrl = None,
    context_tokens: ContextTokens = None,
    as_json: Json = False,
    verbose: Verbose = False,
) -> None:
    """Make a few tiny calls, and show what the model can do."""
    settings = settings_from(locals())
    from tabwright.llm.check import check_model

    found = check_model(settings, lambda message: output.say(output.errors, message))
    if as_json:
        output.print_json(found)
        return
    lines = [f"{found['model']} answers.", f"Context: {found['context_tokens']:,} tokens"]
    lines += [f"{title}: {'yes' if found[name] else 'no'}" for name, title in FEATURES.items()]
    for line in lines:
        output.say(output.results, line)
    for line in found["advice"]:
        output.say(output.results, line, style="yellow")
