"""Switch off the telemetry of every dependency. This must run before they are imported."""

import os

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
    os.environ.update(TELEMETRY_OFF)
