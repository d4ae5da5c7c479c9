"""The system tests that make test leaves to make test-all, so that it ends within half an hour on two cores."""
import os
import re

# The x86-64 emulator runs a guest of ours several times slower than the arm64 one. The code above the ports is the same.
SLOW_ON = {
    "x86_64": ["test_cli.py", "test_hierarchy.py", "test_hotplug.py.*parallel", "test_manage.py", "test_module.py",
               "test_perf.py", "test_sampling.py", "its_share", "test_stat.py", r"test_meter.py(?!.*within_100.*-1\])"],
    "arm64": ["pass_lintian", "make_install_from_a_clone", "the_cloud_example", "a_units_cpu_clock", "ten_unchanged_runs"],
}


def is_left_out(test, arch):
    """A test with at_length in its name is slow on every architecture."""
    return not os.environ.get("ALL_TESTS") and any(re.search(pattern, test) for pattern in ["at_length", *SLOW_ON[arch]])
