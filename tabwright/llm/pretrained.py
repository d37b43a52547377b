"""Load a Hugging Face model that runs in this process."""

from collections.abc import Callable
from typing import Any

from tabwright.core.errors import TabwrightError


def pretrained(title: str, load: Callable[..., Any], fetching: Callable[[], None] = lambda: None) -> Any:
    """From the disk if it is there, so that a run needs no network. `title` names it in an error."""
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        try:
            return load(local_files_only=True)
        except (OSError, ValueError):
            fetching()
            return load()
    except Exception as error:
        cause = str(error).strip().partition("\n")[0]
        raise TabwrightError(f"{title} cannot be loaded: {cause}") from error
