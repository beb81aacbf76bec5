"""Where an op can run on this machine."""

from typing import Any, NamedTuple

import numpy

from ..runtime.cpu import Cpu
from ..runtime.cuda import cuda_device
from ..runtime.device import Device


class BackEnd(NamedTuple):
    name: str
    device: Device

    def upload(self, array: Any) -> Any:
        return None if array is None else self.device.library.asarray(array)

    def download(self, array: Any) -> Any:
        return array if array is None or self.device.library is numpy else array.get()


def back_end(name: str) -> BackEnd:
    """Raises `RuntimeError` if it is "cuda" and there is no GPU to use."""
    return BackEnd(name, Cpu() if name == "cpu" else cuda_device(0))
