#!/usr/bin/env bash
# versions.sh lowest-direct|highest EXTRA [PYTEST ARGUMENT...]: the tests, with that version of each requirement.
source "$(dirname "$0")/common.sh"
env=$PLACE/$1

uv venv --allow-existing --python "${PYTHON:-python3}" "$env"
uv pip install --python "$env" --upgrade --resolution "$1" --requirements pyproject.toml --extra test --extra "$2"
uv pip install --python "$env" --no-deps --editable .
"$env/bin/python" -m pytest -q -n auto --maxprocesses 8 "${@:3}"
