"""What a model's tokens cost."""

from tabwright.core.settings import Settings


def token_prices(settings: Settings, hosted: bool) -> tuple[float, float] | None:
    """In US dollars, for one token of a prompt and of a reply. None if neither the user nor DSPy's list says."""
    if settings.prompt_price is not None or settings.reply_price is not None or not hosted:
        return (settings.prompt_price or 0) / 1e6, (settings.reply_price or 0) / 1e6
    from dspy.clients.costs import model_info

    listed = model_info(*settings.model.split("/", 1)) if "/" in settings.model else None
    if not listed or "input_cost_per_token" not in listed:
        return None
    return listed["input_cost_per_token"], listed.get("output_cost_per_token", 0)
