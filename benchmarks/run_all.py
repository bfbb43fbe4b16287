"""Every benchmark that needs no outside data, one after another.

    python benchmarks/run_all.py

The last one, scale.py, needs Chromium and 1 GB of scratch space.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


def run(script: str, *arguments: str, one_thread: bool = True) -> None:
    print(f"\n## {script}", flush=True)
    environment = {**os.environ, **(ONE_THREAD if one_thread else {})}
    subprocess.run([sys.executable, Path(__file__).with_name(script), *arguments], env=environment, check=True)


if __name__ == "__main__":
    for name in ("verdicts.py", "gate.py", "audit_speed.py", "growth.py", "experiments.py"):
        run(name)
    run("stress.py", ".", "false_failures")
    run("debiasing.py", one_thread=False)
    with tempfile.TemporaryDirectory() as folder:
        run("scale.py", folder, one_thread=False)
