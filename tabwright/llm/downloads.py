"""Fetch a model's files from Hugging Face, and say first how large they are."""

import sys
from collections.abc import Sequence
from pathlib import Path

from tabwright.core.errors import TabwrightError, UsageError
from tabwright.llm.hosted.providers import NAME_FORMS

WORTH_ANNOUNCING = 1_000_000


def announce(message: str) -> None:
    """Print a message on standard error, beside the download's progress bar, where a caller in Python sees it too."""
    print(message, file=sys.stderr, flush=True)


def downloaded(repository: str, patterns: Sequence[str], revision: str | None = None) -> Path:
    """Download a repository's files that match the patterns, unless they are cached, and return their folder."""
    from huggingface_hub import constants, snapshot_download
    from huggingface_hub.errors import RepositoryNotFoundError

    try:
        if (size := _missing_bytes(repository, patterns, revision)) >= WORTH_ANNOUNCING:
            shown = f"{size / 1e9:.1f} GB" if size >= 1e9 else f"{size / 1e6:.0f} MB"
            announce(f"Downloading {repository} ({shown}) from Hugging Face into {constants.HF_HUB_CACHE}")
        return Path(snapshot_download(repository, revision=revision, allow_patterns=list(patterns)))
    except RepositoryNotFoundError:
        raise UsageError(f"Model {repository} is not on Hugging Face, or needs a login there. {NAME_FORMS}") from None
    except Exception as error:  # The hub's client passes on the errors of its transport.
        cause = str(error).strip().partition("\n")[0].partition(". ")[0].rstrip(".") or type(error).__name__
        advice = "Without a network, name a folder that holds the model."
        raise TabwrightError(f"Model {repository} could not be downloaded: {cause}. {advice}") from error


def _missing_bytes(repository: str, patterns: Sequence[str], revision: str | None) -> int:
    """Count the bytes yet to download. It is 0 where the hub cannot be asked, as they may be on the disk already."""
    from huggingface_hub import snapshot_download
    from huggingface_hub.errors import DryRunError
    from huggingface_hub.utils.tqdm import disable_progress_bars

    try:
        with disable_progress_bars():
            files = snapshot_download(repository, revision=revision, allow_patterns=list(patterns), dry_run=True)
    except DryRunError:
        return 0
    return sum(file.file_size or 0 for file in files if file.will_download)
