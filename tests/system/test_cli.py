"""pmuv, libpmuv and the module, on both of Debian's kernels."""
import json
import re
import subprocess

import pytest

from fleet import SERVERS
from harness import arm64_only, built, counts, exact, pmuvctl, rows, run, stat_rows

LONG = "odd/" + "0" * 251 + ("/" + "0" * 255) * 15


@pytest.fixture(params=["6.1", "6.12"])
def result(request):
    if request.param == "6.1":
        return run("cli", "--pcpus", 2)
    kernel = built() / "debian/kernel-6.12"
    (image,), (headers,) = kernel.glob("boot/vmlinuz-*"), kernel.glob("usr/src/linux-headers-*64")
    return run("cli", "--kernel", image, "--headers", headers)


def value(result, name, *leading):
    return stat_rows(result.tried("user", name).err, *leading)[0]["value"]


def test_any_cgroup_name_is_valid_json_and_drives_no_terminal(result):
    table = [json.loads(line) for line in result.passed("user", "odd-json").err.splitlines()]
    seen = {row["cgroup"]: row["counter-value"] for row in table}
    assert {"odd/a b", "odd/c,d", 'odd/e"f', r"odd/g\x2dh", "odd/i\x1b[2Jj", r"odd/k\xffl", "odd/é"} < set(seen)
    assert len("/" + LONG) == 4096 and exact(float(seen[LONG]), 2_000_000)
    for name in ("odd-text", "odd-csv", "odd-json", "usage-table", "usage-csv", "usage-json", "top"):
        tried = result.passed("user", name)
        assert "[2Jj" in tried.out + tried.err and not re.search(r"[\0-\t\v-\x1f]", tried.out + tried.err)
    assert {line.count(",") for line in result.passed("user", "odd-csv").err.splitlines()} == {7}
    assert exact(result.own("user", "/" + LONG), 7_000_000, joins=4)


@pytest.mark.parametrize("name, status, words", [
    ("status", 7, "instructions"),
    ("no-command", 127, "cannot run no-such-program"),
    ("misspelt", 1, "did you mean instructions?"),
    ("no-cgroup", 1, "nowhere: no such cgroup"),
    ("no-cpu", 1, "no such CPU"),
    ("timeout", 0, ",instructions:u,"),
    ("interrupted", 130, ",instructions,"),
    ("nobody-task-3", 1, "perf_event_paranoid to 2"),
    ("nobody-task-2", 0, ",instructions:u,"),
    ("nobody-all-2", 1, "CAP_PERFMON"),
    ("nobody-usage-2", 1, "CAP_PERFMON"),
    ("nobody-all-0", 0, ",instructions,"),
    ("nobody-usage-0", 0, ""),
    ("death-frees-groups", 0, ""),
    ("bad-requests", 0, ""),
    ("confined", 0, ""),
])
def test_status_and_message(result, name, status, words):
    tried = result.tried("user", name)
    assert tried.status == status and words in tried.err, tried.err


def test_a_prepared_read_is_exact_and_on_arm64_needs_no_kernel(result, arch):
    assert (int(result.passed("user", "prepared").out) == 0) == (arch == "arm64")


@arm64_only
def test_misusing_the_doorbell_ends_only_the_program(result):
    result.passed("user", "misused-doorbell")


def test_an_unsupported_event_leaves_the_others_counting(result):
    lacking, counting = stat_rows(result.passed("user", "unsupported").err)
    assert lacking["value"] == "<not supported>" and int(counting["value"]) > 0
    listed = result.passed("user", "list").out
    assert re.search(r"instructions +\[Hardware event, metered\]", listed) and "dTLB-loads" not in listed


def test_output_goes_to_a_file(result):
    assert re.fullmatch(r"# started on .*\n\n\d+;;instructions;\d+;100.00;;\n", result.file("user", "file.csv"))


def test_a_running_process_or_thread_is_counted_until_it_ends(result):
    for name in ("process", "thread"):
        assert int(value(result, name)) == pytest.approx(40e6, rel=0.01)


def test_a_pattern_follows_later_cgroups_from_their_first_instruction(result):
    seen = {row["cgroup"]: row["value"] for row in stat_rows(result.passed("user", "later").err, "cgroup")
            if "cgroup" in row}
    assert all(exact(seen[f"later/{i}"], 3_000_000 + 1000 * i) for i in range(20))


def test_extras_tell_own_counts_from_descendants(result):
    row = json.loads(result.passed("user", "own").err.splitlines()[0])
    assert exact(float(row["counter-value"]), 5_000_000, 2) and exact(float(row["own-value"]), 2_000_000)
    assert float(row["error-bound"]) == 0


def test_the_example_builds_by_pkg_config_and_runs_on_the_shared_library(result):
    assert re.match(r"instructions:u \d+ \+- 0\n", result.passed("user", "example").out)


def test_a_container_sees_only_its_own(result):
    assert {row["cgroup"] for row in rows(result.passed("user", "box-usage").out)} == {"/", "/inner"}
    assert int(value(result, "box-stat")) < 1_000_000


def test_usage_has_the_figures_that_are_billed(result, tmp_path):
    text = result.passed("user", "usage-csv").out
    own_view = rows(text)
    for cgroup in ("/system.slice/cron.service", "/odd/c,d", '/odd/e"f', r"/odd/k\xffl"):
        for event in ("instructions:u", "cycles", "cpu-clock"):
            assert counts(own_view, event, cgroup=cgroup) == [result.own("user", cgroup, event)]
    assert counts(own_view, "cycles", cgroup="(removed)") \
        == [result.own("user", "/gone", "cycles") + result.own("user", "/later/0", "cycles")]
    (tmp_path / "saved.csv").write_text(text)
    assert "agrees" in pmuvctl("reconcile", "--ledger", result.ledger, tmp_path / "saved.csv").stdout


def test_export_has_cadvisors_names_and_the_kubelets(result):
    text = result.file("user", "pmuv.prom")
    line = re.search(r'^container_perf_events_total\{container="nginx",cpu="",event="instructions:u",'
                     r'id="/kubepods[^"]*",image="",name="0{63}7",namespace="shop",pod="cart-5d"\} (\d+)$',
                     text, re.M)
    assert exact(line[1], 4_000_000)
    assert subprocess.run([SERVERS / "usr/bin/promtool", "check", "metrics"], input=text.encode()).returncode == 0


def test_top_names_pods_containers_and_units(result):
    lines = result.passed("user", "top").out.splitlines()
    assert lines[4].endswith("    unit cron.service"), "the busiest comes first"
    assert any(line.endswith(" pod shop/cart-5d") for line in lines)
    assert any(line.endswith(" container nginx (000000000000)") for line in lines)


def test_reloading_under_load_keeps_totals_and_tags(result):
    before = json.loads(result.passed("user", "before").out)["cgroups"]
    while_unloaded = result.own("user", "(untagged)") - before["(untagged)"]["instructions:u"]
    assert 0 < 600_000_000 - result.own("user", "/reload") <= while_unloaded
    assert exact(result.own("user", "/made-meanwhile"), 1_000_000)
    assert exact(result.own("user", "/family"), 3_000_000, 2)
    result.check_sums()
    assert not re.search("WARNING: CPU|BUG|Oops", result.passed("user", "dmesg").out)


def test_top_in_a_terminal():
    out = run("top").out
    by_cpu, by_name = ((out / name).read_text().splitlines() for name in ("by-cpu", "by-name"))
    assert "sorted by CPU%" in by_cpu[0] and by_cpu[1].split()[:2] == ["CPU%", "instructions/s"]
    assert by_cpu[4].endswith("unit nginx.service") and float(by_cpu[4].split()[0]) > 50
    assert by_name[4].endswith("unit apt.service") and by_name[7].endswith(r"z\x1b[2Jz")
    assert by_cpu[-1].startswith("q quit")
