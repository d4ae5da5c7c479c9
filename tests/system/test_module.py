"""The guest module never harms its tenant."""
import re
import shutil

import pytest

from harness import Run, arm64_only, built, counts, exact, rows, run, scenario, stat_rows, x86_only


@pytest.fixture
def result(arch):
    """Debian's Linux 6.1 has kexec_file_load(2) on x86-64 only, so only that tenant gets a kernel to restart into."""
    if arch == "arm64":
        # The collector comes in real time, so it would move the guest's ticks, and with them the cost of a switch.
        return run("module", "--collect-at-end")
    overlay = built() / "results/own-kernel"
    overlay.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(built() / "vmlinuz", overlay / "vmlinuz")
    return run("module", "--overlay", overlay)


def test_a_counted_task_outlives_the_module(result):
    result.passed("user", "counted")
    result.passed("user", "outlive")
    assert not re.search("WARNING: CPU|BUG|Oops", result.passed("user", "dmesg").out)


def test_two_threads_change_one_perf_group(result):
    result.passed("user", "regroup")


def test_a_refused_cgroup_gets_its_tag_once_there_is_room(result):
    assert exact(result.own("user", "/far/late"), 2_000_000)
    assert result.own("user", "/far") > 1_000_000


@arm64_only
def test_a_switch_700_levels_past_the_quota_costs_little_more_than_any_other(result):
    """Now and then Linux itself walks all 700 levels, for millions of instructions, so the least of three runs counts.

    On x86-64 the guest's timer follows real time, so its ticks would add instructions as the machine's load grows.
    """
    def least(name):
        runs = (stat_rows(result.passed("user", f"{name}-{letter}").err, "cgroup") for letter in "abc")
        return min(sum(int(row["value"]) for row in cgroups) for cgroups in runs)

    def per_round(kind):
        return (least(f"{kind}-3000") - least(f"{kind}-1000")) / 2000

    assert 0 < per_round("refused") - per_round("tagged") < 1500


def test_with_only_cgroup_v1_the_bill_can_still_be_checked(result):
    tried = result.passed("user", "only-v1")
    table = rows(tried.out)
    assert {row["cgroup"] for row in table} == {"/", "(untagged)", "(removed)", "(total)"}
    assert counts(table, "instructions:u", cgroup="(total)")[0] > 3_000_000
    assert "cgroup2" in tried.err and "mount -t cgroup2 none /sys/fs/cgroup'" not in tried.err
    assert "cgroup v1 is in use" in result.passed("user", "dmesg").out


@x86_only
def test_kexec_leaves_the_next_kernel_no_tag_and_no_group(result):
    assert "\ngroups: 0\n" in result.passed("user", "info-after-kexec").out
    assert result.own("user", "/last-cgroup", "instructions") < 10_000_000, "a kernel's boot takes over 1 billion"
    assert exact(result.own("user", "/second-kernel"), 3_000_000)
    result.check_sums()


def test_an_oops_is_a_crash_only_if_the_kernel_cannot_go_on(tmp_path):
    """By default every oops is a panic, but a tenant may turn panic_on_oops off."""
    scenario(tmp_path, "[tenant fatal]\nmemory = 128M\n[tenant survived]\nmemory = 128M\n")
    for name, word in ("fatal", "fatal=1"), ("survived", ""):
        (tmp_path / name).mkdir()
        shutil.copy(built() / "oops/oops.ko", tmp_path / name)
        (tmp_path / name / "job").write_text(f"#!/bin/sh\nsysctl kernel.panic_on_oops=0\ninsmod /oops.ko {word}\necho went on\n")
        (tmp_path / name / "job").chmod(0o755)
    result = Run(tmp_path, tmp_path / "out")
    assert result.status == 1 and "fatal: its kernel crashed" in result.messages
    for name, goes_on in ("fatal", False), ("survived", True):
        assert "oops_init" in result.log(name) and "Kernel panic" not in result.log(name)
        assert ("went on" in result.log(name)) == goes_on
    assert "tenant survived: powered off" in result.log("hypervisor")
