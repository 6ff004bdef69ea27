"""Frames as blocks of rows."""

from typing import Any

import numpy as np

from ontodbn.signals.process.blocks import Block

TIME_NAMES = {"time", "timestamp", "datetime", "date", "minute", "second", "hour", "unix_timestamp"}


def block_of(frame: Any) -> Block:
    if isinstance(frame, Block):
        return frame
    numbers = frame.select_dtypes(["number", "bool"])
    clocks = [name for name in numbers.columns if str(name).casefold() in TIME_NAMES]
    times = numbers[clocks[0]].to_numpy(float) if clocks else None
    numbers = numbers.drop(columns=clocks) if clocks else numbers
    return Block(tuple(map(str, numbers.columns)), numbers.to_numpy(float, na_value=np.nan), times)
