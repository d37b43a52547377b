"""Keep a user's data to the user: no telemetry, and no stored words that other users can read."""

import os
from pathlib import Path

TELEMETRY_OFF = {
    "DO_NOT_TRACK": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",  # Otherwise DSPy fetches a price list.
    "OPENVINO_TELEMETRY_OPTOUT": "1",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_TELEMETRY_ENABLE_RESOURCE_METRICS": "false",
}


def switch_off_telemetry() -> None:
    """Tell the dependencies to send no telemetry. This must run before they are imported."""
    os.environ.update(TELEMETRY_OFF)


def private_folder(path: Path) -> Path:
    """Create the folder if need be, and close it to other users."""
    path.mkdir(parents=True, exist_ok=True, mode=0o700)
    path.chmod(0o700)
    return path


def private_file(path: Path) -> Path:
    """Create the file, empty, if need be, and close it to other users."""
    path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
    if not path.exists():
        path.touch(mode=0o600)
    path.chmod(0o600)
    return path
