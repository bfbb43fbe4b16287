#!/usr/bin/env bash
# Runs the tests against the oldest versions that pyproject.toml allows. Arguments go to pytest.
# It needs uv and Python 3.11, and downloads several GB into a folder of its own.
set -euo pipefail
cd "$(dirname "$0")/.."
folder=${LOWER_BOUNDS_VENV:-${TMPDIR:-/tmp}/featureuse-lower-bounds}
uv venv --allow-existing --python 3.11 "$folder"
uv pip install --python "$folder" --resolution lowest-direct --upgrade --editable . --requirements pyproject.toml --extra dev
OMP_NUM_THREADS=1 exec "$folder/bin/python" -m pytest "$@"
