"""Decoding with GDCM in a process apart, since a damaged file can make it end the one that it runs in."""

import atexit
import os
import pickle
import subprocess
import sys
from collections import defaultdict
from contextlib import suppress
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import numpy as np
    from pydicom import Dataset

_idle: dict[int, list["subprocess.Popen[bytes]"]] = defaultdict(list)  # by process: a fork must not share its parent's


def pixel_array(dataset: "Dataset") -> "np.ndarray":
    """Raises ValueError with the cause."""
    try:
        helper = _idle[os.getpid()].pop()
    except IndexError:
        command = [sys.executable, "-P", __file__]
        helper = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    assert helper.stdin and helper.stdout
    try:
        pickle.dump(dataset, helper.stdin)
        helper.stdin.flush()
        answer = pickle.load(helper.stdout)
    except (OSError, EOFError, pickle.UnpicklingError):
        _stop(helper)
        raise ValueError("its compressed picture is damaged") from None
    _idle[os.getpid()].append(helper)
    if isinstance(answer, str):
        raise ValueError(answer)
    return answer


def _stop(helper: "subprocess.Popen[bytes]") -> None:
    helper.kill()
    with suppress(OSError):
        helper.communicate()


@atexit.register
def _stop_all() -> None:
    for helper in _idle.pop(os.getpid(), []):
        _stop(helper)


def _serve() -> None:
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what GDCM prints is no answer
    while sys.stdin.buffer.peek():  # type: ignore[union-attr]
        dataset = pickle.load(sys.stdin.buffer)
        try:
            dataset.pixel_array_options(decoding_plugin="gdcm")
            answer = dataset.pixel_array
        except Exception as error:  # a damaged file fails in many ways
            answer = " ".join(str(error).split())
        pickle.dump(answer, answers)
        answers.flush()


if __name__ == "__main__":
    _serve()
