#!/usr/bin/env bash
# Each way of installing in docs/install.md, in a fresh environment. The git URL gives the last commit.
# uv puts each torch in place, since it keeps one copy of CUDA's gigabytes. All that is under test is done by pip.
source "$(dirname "$0")/common.sh"
work=$(mktemp -d "$PLACE/install-XXXX")
trap 'rm -rf "$work"' EXIT
uv build --wheel --out-dir "$work"
wheel=$(echo "$work"/*.whl)
url=git+file://$ROOT

fresh() {
    echo "== $1"
    rm -rf "$work/env" "$work/files"
    uv venv --seed --python "${PYTHON:-python3}" "$work/env"
    [ $# -lt 2 ] || uv pip install --python "$work/env" "${@:2}"
}

pip() { "$work/env/bin/python" -m pip --disable-pip-version-check "$@"; }
install() { pip install --quiet --no-compile "$@"; }

# The three commands run away from the checkout, and the warp must bring the sample's frames together.
works() (
    mkdir -p "$work/files" && cd "$work/files"
    PATH=$work/env/bin:$PATH
    cp "$ROOT"/samples/frame_a.png 1.png && cp "$ROOT"/samples/frame_b.png 2.png && cp "$ROOT"/samples/flow_ab.flo .
    warpcli warp 2.png flow_ab.flo --target 1.png -y -q --timings - | grep '"psnr_after_db": 25\.' >/dev/null
    warpcli enhance 1.png 2.png -o enhanced -y -q
    warpcli retime enhanced --speed 0.5 -o slow.mp4 -y -q
    python -c 'from warpcli import jobs; assert len(jobs.read("slow.mp4")) == 3'
    echo "warp, enhance and retime ran, in $(du -sm "$work/env" | cut -f1) MB"
)

# The GPU's kernels compile with the NVRTC that is there.
builds_for_a_gpu() (
    cd "$work"
    env/bin/python - <<'END'
import torch
from warpcli.ops.jit import kernel, nvrtc
(compiler,) = nvrtc.installed([int(torch.version.cuda.split(".")[0])])
compiler.build(kernel.Kernel.of("dis/rest.h", BLOCK_X=32, BLOCK_Y=4), "sm_90")
print(f"NVRTC {compiler.version} builds beside torch {torch.__version__}")
END
)

for source in "$wheel" "$url"; do
    fresh "$source, with the newest versions" torch
    install "$source"
    pip check
    works
    builds_for_a_gpu
    fresh "$source, with the oldest versions" --resolution lowest-direct --requirements pyproject.toml
    install "$source"
    pip check
    works
    builds_for_a_gpu
done

# 2.6 to 2.10 are built for CUDA 12, and the later ones for 13.
for version in ${TORCHES:-2.6 2.7 2.8 2.9 2.10 2.11 2.12 2.13 2.14 2.15 2.16}; do
    fresh "beside torch $version" "torch==$version.*" --requirements pyproject.toml
    install "$wheel"
    builds_for_a_gpu
    install "$wheel[cuda,cuda12]"
    pip check
    pip list 2>/dev/null | grep "^torch  *$version\."
done

fresh "the small install"
install --requirement requirements-core.txt opencv-python-headless
install --no-deps .
works

fresh "beside the user's own OpenCV" opencv-contrib-python-headless==4.11.0.86 --requirements requirements-core.txt
install --no-deps .
works
install opencv-python-headless
echo "== and doctor's cure for two of them"
cure=$("$work/env/bin/warpcli" doctor --json | grep -o 'pip uninstall[^"]*')
PATH=$work/env/bin:$PATH bash -c "$cure" >/dev/null
"$work/env/bin/python" -c 'import cv2; assert cv2.__version__ == "4.11.0" and cv2.optflow'
works
