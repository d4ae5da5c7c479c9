"""The meter, against loops of known length."""
import re
from decimal import Decimal
from xml.etree import ElementTree

import pytest

from harness import TOP, arm64_only, attempt, counts, exact, pmuvctl, rows, run

LOOPS = {("web", "/shop/cart"): 300_000_000, ("web", "/shop/search"): 170_000_000,
         ("batch", "/sort"): 250_000_000, ("batch", "/hash"): 110_000_000}
pcpus = pytest.mark.parametrize("pcpus", [1, 4])


@pcpus
def test_each_cgroup_is_within_100_of_the_truth(pcpus):
    result = run("loops", "--pcpus", pcpus)
    for (tenant, cgroup), truth in LOOPS.items():
        assert exact(result.own(tenant, cgroup), truth)
    assert result.own("web", "/shop") == 0


@pcpus
def test_rows_add_up_to_the_total(pcpus):
    run("loops", "--pcpus", pcpus).check_sums()


@pcpus
def test_fp_and_simd_state_follows_its_vcpu(pcpus):
    for tenant in ("web", "batch"):
        run("loops", "--pcpus", pcpus).passed(tenant, "hold")


@arm64_only
def test_cpu_clock_is_the_guests_own_time():
    result = run("loops", "--pcpus", 1)
    assert result.own("web", "/shop/cart", "cpu-clock") == pytest.approx(300e6, rel=0.02)
    assert result.own("web", "/shop/cart", "steal-clock") > 300e6


def test_a_tenant_without_the_module_is_untagged():
    result = run("loops", "--pcpus", 1)
    assert {row["cgroup"] for row in result.usage("cgroup") if row["tenant"] == "bare"} \
        == {"(untagged)"}
    assert 200_000_000 < result.own("bare", "(untagged)") < 210_000_000
    for name in ("stat", "task"):
        tried = result.tried("bare", name)
        assert tried.status == 1 and "modprobe pmuv" in tried.err


def test_real_threads_run_to_the_end_and_add_up():
    result = run("loops", "--pcpus", 4, "--parallel")
    result.check_sums()
    for tenant, cgroup in LOOPS:
        assert result.own(tenant, cgroup, "cycles") > 0 < result.own(tenant, cgroup, "cpu-clock")
    for tenant in ("web", "batch"):
        result.passed(tenant, "hold")


def test_a_loop_past_32_bits_is_exact_while_neighbours_reboot_and_power_off():
    result = run("lifecycle", "--pcpus", 2)
    assert exact(result.own("steady", "/long"), 5_000_000_000)
    assert exact(result.own("quitter", "/work"), 4_000_000)
    result.check_sums()


def test_each_boot_has_its_own_rows():
    table = run("lifecycle", "--pcpus", 2).usage("cgroup")
    for boot in (1, 2, 3):
        (count,) = counts(table, "instructions:u", tenant="phoenix", cgroup="/work", boot=str(boot))
        assert exact(count, boot * 10_000_000)


def test_an_event_that_the_pmu_lacks_is_never_zero():
    result = run("lifecycle", "--pcpus", 2)
    assert re.search("warning: .* cannot count dtlb-loads", result.log("hypervisor"))
    assert {row["count"] for row in result.usage("cgroup") if row["event"] == "dtlb-loads"} \
        == {"<not supported>"}


def test_failed_jobs_fail_the_run_and_leave_all_counts():
    result = attempt("failures")
    verdicts = {case.get("name"): [(child.tag, child.get("message")) for child in case]
                for case in ElementTree.parse(result.out / "junit.xml").iter("testcase")}
    assert result.status == 1
    assert verdicts["fails"] == [("failure", "fails: failed with status 3")]
    assert "its kernel crashed" in verdicts["panics"][0][1]
    assert verdicts["skips"][0][0] == "skipped" and verdicts["passes"] == []
    assert exact(result.own("panics", "/work"), 6_000_000)
    assert exact(result.own("passes", "/work"), 500_000_000)
    assert b"\r\n" not in (result.out / "panics.log").read_bytes()


def test_the_demo_is_billed_at_its_rates():
    demo = TOP / "qemu-scripts/examples/demo"
    result = run(demo)
    bill = rows(pmuvctl("bill", "--ledger", result.ledger, "--rates", demo / "rates.csv",
                        "--format", "csv").stdout)
    for tenant in ("web", "batch"):
        (row,) = (row for row in bill if (row["tenant"], row["event"]) == (tenant, "instructions"))
        assert Decimal(row["amount"]) == int(row["count"]) * Decimal("0.20") / 10**9 > 0
    printed = re.search(r"(\d+) +instructions +nightly", result.log("batch"))
    assert int(printed[1]) == sum(int(row["count"]) for row in result.usage("cgroup")
                                  if row["event"] == "instructions" and "nightly" in row["cgroup"])
