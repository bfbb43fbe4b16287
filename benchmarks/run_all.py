"""Every benchmark behind the manual's figures. What each prints is kept in OUT, and a second call goes on from there.

    python benchmarks/run_all.py DATA OUT [NAME ...] [--jobs N] [--nannyml PYTHON]

DATA holds the public data sets that the scripts name. The timed ones come last and need idle cores and Chromium.
"""

import argparse
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

# These print counts, or ratios on one thread, so each can have a core of its own.
SIDE_BY_SIDE = {
    "fix-patch": "fix.py {data} patch --seed 1",
    "fix-contrast": "fix.py {data} contrast --seed 2",
    "scan": "scan.py {data}",
    "words": "words.py {data}",
    "stress": "stress.py {data}",
    "experiments": "experiments.py {data}",
    "attacks": "attacks.py {data}",
    "explanations": "explanations.py {data}",
    "shortcut": "shortcut.py {data}",
    "debiasing": "debiasing.py {data}",
    "clinical": "clinical.py {data}",
    "detection": "detection.py {data}",
    "verdicts": "verdicts.py --jobs 1",
    "constants": "constants.py {data}",
    "assessment": "assessment.py {data}",
    "forecast": "forecast.py {data} {peer}",
    "gate": "gate.py",
    "drivers": "drivers.py {data}",
    "rows_needed": "rows_needed.py {data}/nih-cxr --seed 1",
    "intervals": "intervals.py {data}/nih-cxr/Data_Entry_2017_v2020.csv",
    "growth": "growth.py",
    "audit_speed": "audit_speed.py",
}
ALONE = {
    "scorers_speed": "scorers_speed.py {data}",
    "predict_speed": "predict_speed.py {data}",
    "scale": "scale.py",
    "waits": "waits.py {data}",
    "whole_path": "whole_path.py {data}",
}
# joblib counts the cores for the product's own workers.
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "LOKY_MAX_CPU_COUNT"), "1")


def run(name: str, arguments: argparse.Namespace) -> bool:
    done, partial = arguments.out / f"{name}.txt", arguments.out / f"{name}.partial"
    if done.exists():
        return True
    peer = f"--nannyml={arguments.nannyml}" if arguments.nannyml else ""
    script, *words = (
        word.format(data=arguments.data.resolve(), peer=peer) for word in (SIDE_BY_SIDE | ALONE)[name].split()
    )
    command = [sys.executable, "-u", Path(__file__).with_name(script), *filter(None, words)]
    environment, start = os.environ | (ONE_THREAD if name in SIDE_BY_SIDE else {}), time.monotonic()
    with partial.open("w") as output:
        ended = subprocess.run(command, env=environment, stdout=output, stderr=subprocess.PIPE, text=True, check=False)
        if failed := ended.returncode:
            output.write(ended.stderr)
    kept = partial if failed else partial.rename(done)
    print(
        f"{name} {'FAILED' if failed else 'ended'} after {(time.monotonic() - start) / 60:.1f} min: {kept}", flush=True
    )
    return not failed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("names", nargs="*", default=[*SIDE_BY_SIDE, *ALONE], help=", ".join(SIDE_BY_SIDE | ALONE))
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("--nannyml", help="the Python of an environment that has NannyML, the forecast's peer")
    arguments = parser.parse_args()
    arguments.out.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(arguments.jobs) as pool:
        ended = list(pool.map(lambda name: run(name, arguments), [one for one in arguments.names if one not in ALONE]))
    ended += [run(name, arguments) for name in arguments.names if name in ALONE]
    sys.exit(0 if all(ended) else f"{ended.count(False)} of {len(ended)} failed.")


if __name__ == "__main__":
    main()
