#!/usr/bin/env bash
# ./run.sh [STUDY] [--port N]   open the dashboard
# ./run.sh test [PYTEST ARGS]   run the tests
# Either first makes .venv and installs what is missing.
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
python="$root/.venv/bin/python"

if ! "$python" -m pip --version >/dev/null 2>&1; then
  for candidate in ${PYTHON:-} python3 python3.14 python3.13 python3.12 python3.11 python; do
    if "$candidate" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
      base=$candidate
      break
    fi
  done
  if [ -z "${base:-}" ]; then
    echo "FeatureUse needs Python 3.11 or later. Install it, or name it: PYTHON=/path/to/python ./run.sh" >&2
    exit 2
  fi
  "$base" -m venv "$root/.venv"
fi

# The stamp is written last, so an interrupted installation is taken up again.
install() {
  local stamp="$root/.venv/installed-$1" wanted
  wanted="$root $(cksum <"$root/pyproject.toml")"
  if [ "$(cat "$stamp" 2>/dev/null)" != "$wanted" ]; then
    echo "Installing FeatureUse. The first time, this downloads PyTorch and takes a few minutes." >&2
    (cd "$root" && "$python" -m pip install --editable "$2") >&2
    echo "$wanted" >"$stamp"
  fi
}

if [ "${1:-}" = test ]; then
  shift
  install dev '.[dev]'
  cd "$root"
  # Two processes of one thread each beat one of two; more would not fit a laptop's memory.
  # Without bytecode, each of the many processes that the tests start would compile the source again.
  unset PYTHONDONTWRITEBYTECODE
  OMP_NUM_THREADS=1 exec "$python" -m pytest --numprocesses 2 --dist worksteal "$@"
fi
install app '.[huggingface,onnx]'
exec "$python" -m featureuse dashboard "$@"
