"""Fetch a model's files from Hugging Face, and say first how large they are."""

import sys
from collections.abc import Sequence
from pathlib import Path

from tabwright.core.errors import TabwrightError, UsageError


def announce(message: str) -> None:
    """On standard error, beside the download's own progress bar, so that a caller in Python sees it too."""
    print(message, file=sys.stderr, flush=True)


def downloaded(repository: str, patterns: Sequence[str]) -> Path:
    import huggingface_hub as hub

    try:
        if size := missing_bytes(repository, patterns):
            shown = f"{size / 1e9:.1f} GB" if size >= 1e9 else f"{size / 1e6:.0f} MB"
            if size >= 1e6:
                announce(f"Downloading {repository} ({shown}) from Hugging Face into {hub.constants.HF_HUB_CACHE}")
        return Path(hub.snapshot_download(repository, allow_patterns=list(patterns)))
    except hub.errors.RepositoryNotFoundError:
        raise UsageError(f"Model {repository} is not on Hugging Face, or needs a login there.") from None
    except Exception as error:  # The hub's client passes on the errors of its transport.
        cause = str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
        advice = "Without a network, name a folder that holds the model."
        raise TabwrightError(f"Model {repository} could not be downloaded: {cause}. {advice}") from error


def missing_bytes(repository: str, patterns: Sequence[str]) -> int:
    """0 where the hub cannot be asked: the files may be on the disk already."""
    import huggingface_hub as hub

    try:
        with hub.utils.disable_progress_bars():
            files = hub.snapshot_download(repository, allow_patterns=list(patterns), dry_run=True)
    except hub.errors.DryRunError:
        return 0
    return sum(file.file_size or 0 for file in files if file.will_download)
