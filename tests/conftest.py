import contextlib
import os
import re
import signal
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
import typer
from hypothesis import HealthCheck, settings

from tests import builds
from tests.helpers import ROOT
from warpcli.cli import app, main
from warpcli.flow import estimation
from warpcli.nn import bridge
from warpcli.ops.jit import cpu, cuda, driver, nvrtc
from warpcli.run import tuning

os.environ.setdefault("WARPCLI_CACHE_DIR", str(ROOT / ".pytest_cache" / "kernels"))
builds.install()
# Typer takes longer to read a command's options from its signature than most of these jobs take.
app.build_app, typer.main.get_command = cache(app.build_app), cache(typer.main.get_command)
# A shell's background job ignores Ctrl-C, and so would every command that the tests start and interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)
torch.set_num_threads(2)
settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=30, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
OF_COMMANDS = re.compile(
    r"tests/(cli/|enhance/|io/|run/|video/|test_docs|test_jobs)(?!test_doctor|test_network|.*reference)"
)
# Taken now, since tests change the working folder.
DATA = Path(folder).absolute() if (folder := os.environ.get("WARPCLI_TEST_DATA")) else None


def pytest_configure(config):
    config.addinivalue_line("markers", "real_data: reads real datasets, and runs only if WARPCLI_TEST_DATA names them")
    if DATA and not DATA.is_dir():
        raise pytest.UsageError(f"WARPCLI_TEST_DATA is {DATA}, which is not a folder")


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_make_scheduler(config, log):
    """Each worker starts on a stretch of its own, so that few kernels and imports are paid for twice."""
    if config.getoption("dist") == "load":
        from xdist.scheduler import WorkStealingScheduling

        return WorkStealingScheduling(config, log)
    return None


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    with tuning.for_planning():  # no garbage is looked for among the imports
        return (yield)


def pytest_itemcollected(item):
    is_parameter = hasattr(item, "callspec") and "data" in item.callspec.params
    if "data" in item.fixturenames and not is_parameter:
        item.add_marker("real_data")


def pytest_collection_modifyitems(config, items):
    if not DATA:
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("real_data")])
        items[:] = [item for item in items if not item.get_closest_marker("real_data")]


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not torch.cuda.is_available():
        pytest.skip("no GPU")


@pytest.fixture(autouse=True)
def _optimisation(request):
    """A test of a kernel's numbers runs it with users' optimisation. One of commands and files need not wait for it."""
    is_hasty = OF_COMMANDS.match(request.node.nodeid) and not {"backend", "data"} & set(request.fixturenames)
    with builds.in_haste() if is_hasty else contextlib.nullcontext():
        yield


def _use_backend(name, monkeypatch):
    if name in ("avx512", "avx2") and name not in cpu.supported_backends():
        pytest.skip(f"this CPU has no {name}")
    if name == "old cuda":  # the oldest code that NVRTC builds, as PTX, and the least shared memory that a card has
        architectures = nvrtc.Nvrtc.architectures
        monkeypatch.setattr(
            nvrtc.Nvrtc, "architectures", lambda own: [min(a for a in architectures(own) if a >= cuda.OLDEST_CARD)]
        )
        monkeypatch.setattr(driver, "most_shared_bytes", lambda _: 48 << 10)
    elif name not in ("cpu", "cuda"):
        monkeypatch.setenv("WARPCLI_CPU_BACKEND", name)
    choices = (cpu.default_cpu, cuda.find_gpu, bridge.processor)
    for choice in choices:
        choice.cache_clear()
    yield "cuda" if "cuda" in name else "cpu"
    for choice in choices:
        choice.cache_clear()


CUDA = pytest.param("cuda", marks=pytest.mark.gpu)


@pytest.fixture(params=["avx512", "avx2", "portable", CUDA, pytest.param("old cuda", marks=pytest.mark.gpu)])
def backend(request, monkeypatch):
    """The device, once for each set of kernels."""
    yield from _use_backend(request.param, monkeypatch)


@pytest.fixture(params=["cpu", CUDA])
def device(request, monkeypatch):
    """The device, with its best kernels."""
    yield from _use_backend(request.param, monkeypatch)


@pytest.fixture
def no_kernels(monkeypatch):
    yield from _use_backend("reference", monkeypatch)


@pytest.fixture
def data():
    """The folder of the real datasets. A test that asks for it is marked `real_data`."""
    return DATA


@pytest.fixture
def cli(tmp_path, monkeypatch, capfd):
    """Runs a command in an empty folder, and checks its exit status."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0):
        with pytest.raises(SystemExit) as end:
            main([str(argument) for argument in arguments])
        out, err = capfd.readouterr()
        assert end.value.code == status, err
        if os.name == "nt":  # the tests spell paths with /, and lines with \n
            out, err = (re.sub(r"\\\\?(?=[\w*[])", "/", text).replace("\r\n", "\n") for text in (out, err))
        return SimpleNamespace(out=out, err=err)

    return run


@pytest.fixture
def refused(cli):
    """Runs a command that must fail with one short message, and leave the folder as it was."""

    def run(*arguments):
        before = {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}
        err = cli(*arguments, status=1).err
        assert err.startswith("error: ") and err.count("\n") <= 2, err
        assert {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()} == before
        return err

    return run


@pytest.fixture
def estimates(monkeypatch):
    """Grows by one for each pair whose flows are estimated."""
    calls, estimate = [], estimation.estimate
    monkeypatch.setattr(estimation, "estimate", lambda *a, **k: calls.append(1) or estimate(*a, **k))
    return calls
