"""Options and fixtures for every pytest file."""

import ctypes
import os

import pytest

pytest.register_assert_rewrite("harness")

from harness import BUILD, needs  # noqa: E402 (assertions are rewritten on import)


def pytest_addoption(parser):
    parser.addoption("--sweep", action="store_true", help="also run the long sweeps")
    parser.addoption("--heavy", action="store_true", help="run only the tests marked heavy")


def pytest_configure(config):
    if config.getoption("--heavy"):
        # PyTorch needs the C++ library beside its Python. A wheel would load the system's first.
        ctypes.CDLL("libstdc++.so.6")
    # Tests neither read nor fill the user's cache. The kernels in this one outlast a run.
    os.environ["INGOT_CACHE"] = str(BUILD / "tests" / "cache")


def pytest_collection_modifyitems(config, items):
    def is_wanted(item):
        if bool(item.get_closest_marker("heavy")) != config.getoption("--heavy"):
            return False
        return config.getoption("--sweep") or not item.get_closest_marker("sweep")

    config.hook.pytest_deselected(items=[item for item in items if not is_wanted(item)])
    items[:] = filter(is_wanted, items)


def pytest_runtest_setup(item):
    if item.get_closest_marker("heavy"):
        needs.need_transformers()


@pytest.fixture(scope="session")
def sweep(request):
    """Whether --sweep was given, for a test that then draws more cases."""
    return request.config.getoption("--sweep")


@pytest.fixture(scope="session")
def demo_folder():
    """The demo model as a Hugging Face folder."""
    return needs.demo_model_folder()


@pytest.fixture(scope="session")
def store(tmp_path_factory):
    """Models and artifacts that all workers of this run share."""
    # Imported here, so that tests which need no model do not wait for NumPy and gguf.
    from harness.store import Store

    folder = tmp_path_factory.getbasetemp()
    return Store((folder.parent if "PYTEST_XDIST_WORKER" in os.environ else folder) / "store")
