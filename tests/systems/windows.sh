#!/usr/bin/env bash
# The tests on Python for Windows, under Wine. By default they are those that need no POSIX call and no Linux program.
source "$(dirname "$0")/common.sh"
need micromamba wine x86_64-w64-mingw32-g++-posix
env=$PLACE/windows

foreign_python "$env" win-64
# Later builds of safetensors need a DLL that Wine 8 lacks.
foreign_packages "$env/Lib/site-packages" windows 'safetensors<0.4.4' OpenEXR h5py rawpy threadpoolctl matplotlib nvidia-cuda-nvrtc-cu12

# Wine's own C runtime lacks functions that NumPy needs, and Wine cannot tell torch's OpenMP where the cores are.
export WINEPREFIX=$PLACE/wine WINEDEBUG=-all WINEDLLOVERRIDES='ucrtbase=n,b;winedbg.exe=d' KMP_AFFINITY=disabled
export PYTHONPATH=Z:$ROOT
export WINEPATH="Z:$env;Z:$env/Library/bin" CXX="Z:$env/python.exe Z:$ROOT/tests/systems/wine_compiler.py"
wine winecfg -v win10
# These need symbolic links, `false`, names that are not Unicode, or Linux's words for a missing file.
posix='from_frames_alone or broken_compiler or any_characters or several_sources or (bad_input and missing)'
[ $# -gt 0 ] || set -- tests/cli tests/test_docs.py tests/test_jobs.py tests/nn/test_warp.py \
    -m 'not gpu and not large' -k "not ($posix)"
# Python for Windows cannot start on a Linux terminal's own handles.
wine "$env/python.exe" -m pytest -q "$@" 2>&1 </dev/null | cat
