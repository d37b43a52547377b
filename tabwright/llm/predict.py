"""A predictor that also works outside a run, on whichever `dspy.LM` the user has configured."""

import threading
from typing import Any
from weakref import WeakKeyDictionary

import dspy

from tabwright.core.errors import TabwrightError
from tabwright.core.settings import Settings
from tabwright.llm.gateway import Gateway, open_gateway

_gateways: WeakKeyDictionary[dspy.BaseLM, Gateway] = WeakKeyDictionary()
_lock = threading.Lock()


class Predict(dspy.Predict):
    def forward(self, **inputs: Any) -> dspy.Prediction:
        lm = inputs.get("lm") or self.lm or dspy.settings.lm
        if not isinstance(lm, dspy.BaseLM) or isinstance(lm.engine, Gateway):
            return super().forward(**inputs)
        with _lock:
            if lm not in _gateways:
                _gateways[lm] = open_gateway(Settings.model_construct().with_lm(lm), lambda message: None)
            gateway = _gateways[lm]
        try:
            with dspy.context(adapter=gateway.adapter):
                return super().forward(**inputs | {"lm": gateway.lm})
        except TabwrightError:
            _gateways.pop(lm, None)  # Its gateway is closed for good, and the user may mend the cause.
            raise
