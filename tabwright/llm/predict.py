"""A predictor that also works outside a run, on whichever `dspy.LM` the user has configured."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from weakref import WeakKeyDictionary

import dspy

from tabwright.core.errors import TabwrightError, UsageError
from tabwright.core.settings import Settings
from tabwright.llm.gateway import Gateway, open_gateway

_gateways: WeakKeyDictionary[dspy.BaseLM, Gateway] = WeakKeyDictionary()
_lock = threading.Lock()


@contextmanager
def configured_model() -> Iterator[None]:
    """Make our modules work within this context as they do in a run, on the model of `dspy.configure`."""
    if not isinstance(dspy.settings.lm, dspy.BaseLM):
        raise UsageError("No model is configured: call dspy.configure(lm=tabwright.lm()), or give it any dspy.LM.")
    gateway = _gateway_of(dspy.settings.lm)
    with dspy.context(adapter=gateway.adapter, profile=gateway.profile):
        yield


def _gateway_of(lm: dspy.BaseLM) -> Gateway:
    if isinstance(lm.engine, Gateway):
        return lm.engine
    with _lock:
        if lm not in _gateways:
            _gateways[lm] = open_gateway(Settings.model_construct().with_lm(lm), lambda message: None)
        return _gateways[lm]


class Predict(dspy.Predict):
    """A `dspy.Predict` that sends its calls through a gateway, also when the LM is the user's own."""

    def forward(self, **inputs: Any) -> dspy.Prediction:
        lm = inputs.get("lm") or self.lm or dspy.settings.lm
        if not isinstance(lm, dspy.BaseLM) or isinstance(lm.engine, Gateway):
            return super().forward(**inputs)
        gateway = _gateway_of(lm)
        try:
            with dspy.context(adapter=gateway.adapter):
                return super().forward(**inputs | {"lm": gateway.lm})
        except TabwrightError:
            _gateways.pop(lm, None)  # Its gateway is closed for good, and the user may mend the cause.
            raise
