"""Each system test runs on every architecture, unless it is marked for one."""
import pytest

from harness import ARCHES, current


def pytest_generate_tests(metafunc):
    only = metafunc.definition.get_closest_marker("only")
    # One worker takes all that share a file and an architecture, as they share their scenarios' runs.
    metafunc.parametrize("arch", [pytest.param(arch, marks=pytest.mark.xdist_group(f"{metafunc.module.__name__}-{arch}"))
                                  for arch in ARCHES if not only or arch in only.args], indirect=True)


@pytest.fixture(autouse=True)
def arch(request):
    current.arch = request.param
    return request.param
