# Shared by the scripts beside it. Each makes an environment outside the checkout, and tests warpcli in it.
set -euo pipefail
ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
PLACE=${WARPCLI_SYSTEMS:-$HOME/.cache/warpcli-systems}
mkdir -p "$PLACE"
cd "$ROOT"
unset PYTHONDONTWRITEBYTECODE  # uv compiles nothing, and the tests start Python hundreds of times

# uv can install the lowest versions, and the wheels of another system.
uv() { "$ROOT/.venv/bin/uv" --quiet "$@"; }

need() {
    for program; do
        hash "$program" 2>/dev/null || { echo "$program is needed: see docs/development.md" >&2; exit 1; }
    done
}

# foreign_python FOLDER PLATFORM: conda-forge's Python 3.11 for another system.
foreign_python() {
    [ -d "$1" ] || micromamba create --quiet --yes --prefix "$1" --platform "$2" --channel conda-forge python=3.11
}

# foreign_packages FOLDER PLATFORM PACKAGE...: warpcli's dependencies and these, as that system's wheels.
foreign_packages() {
    uv pip install --python "$ROOT/.venv/bin/python" --python-version 3.11 --python-platform "$2" --only-binary :all: \
        --target "$1" --requirements pyproject.toml pytest hypothesis "${@:3}"
}
