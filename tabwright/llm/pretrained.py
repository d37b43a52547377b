"""Load a Hugging Face model that runs on PyTorch in this process."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from tabwright.core.errors import TabwrightError
from tabwright.llm.downloads import downloaded

_FILES = ("*.json", "vocab.txt", "merges.txt", "*.model", "*.jinja", "model*.safetensors")


def pretrained(role: str, model: str, load: Callable[..., Any]) -> Any:
    """Load a model with `load`, from the disk if it is there, so that a run needs no network.

    `role` names it in an error.
    """
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    folder = Path(model).expanduser()
    try:
        if folder.exists():
            return load(str(folder))
        with suppress(OSError, ValueError):
            return load(model, local_files_only=True)
        if "/" in model:
            downloaded(model, _FILES)
        return load(model)
    except Exception as error:
        cause = str(error).strip().partition("\n")[0]
        raise TabwrightError(f"The {role} {model} cannot be loaded: {cause}") from error
