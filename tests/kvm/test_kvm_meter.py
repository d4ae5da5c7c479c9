"""Linux guests under QEMU, against loops of known length."""
import pytest

from harness import arm64_only, counts, exact, pmuvctl, rows, stat_rows
from on_kvm import long, long_on_x86, on_kvm

LOOPS = {("web", "/shop/cart"): 300_000_000, ("web", "/shop/search"): 170_000_000, ("web", "/second"): 5_000_000,
         ("batch", "/sort"): 250_000_000, ("batch", "/hash"): 110_000_000}


@pytest.fixture(params=[*(pytest.param(kernel, marks=long_on_x86) for kernel in ("6.1", "6.12")),
                        *(pytest.param(kernel, marks=long) for kernel in ("newest", "debug"))])
def meter(request):
    return on_kvm("meter", request.param)


def test_each_cgroup_is_exact_across_hotplug_and_beside_the_hosts_perf(meter, arch):
    for (tenant, cgroup), truth in LOOPS.items():
        assert exact(meter.own(tenant, cgroup), truth), (tenant, cgroup)
    meter.check_sums()
    assert counts(meter.usage("vcpu"), "instructions:u", tenant="web", vcpu="1")[0] >= 5_000_000
    assert arch == "arm64" or meter.file("kvm-host", "hotplugs")


def test_a_guests_own_group_is_exact(meter):
    assert exact(stat_rows(meter.passed("batch", "watched").err)[0]["value"], 250_000_000)


def test_a_killed_vm_keeps_its_counts(meter):
    assert exact(meter.own("victim", "/before"), 40_000_000)
    assert meter.own("victim", "/endless") > 1_000_000


def test_a_rule_gives_a_vm_its_account(meter):
    assert {row["account"] for row in meter.usage("tenant")} == {"Acme Shops", "localhost/batch", "localhost/victim"}


@arm64_only
def test_steal_clock_has_the_wait_for_a_cpu():
    result = on_kvm("meter")
    assert result.own("batch", "/sort", "cpu-clock") == pytest.approx(250e6, rel=0.1)
    assert result.own("batch", "/sort", "steal-clock") > 125e6


@long_on_x86
def test_each_boot_of_a_vm_has_its_own_rows():
    table = on_kvm("life").usage("cgroup")
    for boot in (1, 2):
        (count,) = counts(table, "instructions:u", tenant="phoenix", cgroup="/work", boot=str(boot))
        assert exact(count, boot * 10_000_000)


@long_on_x86
def test_a_migrated_guest_announces_its_cgroups_again():
    result = on_kvm("life")
    for cgroup, truth, joins in ("/before", 7_000_000, 1), ("/both", 50_000_000, 2), ("/after", 9_000_000, 1):
        assert exact(sum(counts(result.usage("cgroup"), "instructions:u", tenant="mover", cgroup=cgroup)), truth, joins)
    assert exact(stat_rows(result.passed("mover", "watched").err)[0]["value"], 20_000_000)


@long_on_x86
def test_a_migrated_vm_is_one_tenant_on_the_bill(tmp_path):
    result = on_kvm("life")
    (tmp_path / "rates.csv").write_text("event,per,price,currency\ninstructions:u,1000000,1,USD\n")
    bill = rows(pmuvctl("bill", "--ledger", result.ledger, "--rates", tmp_path / "rates.csv", "--format", "csv").stdout)
    (billed,) = counts(bill, "instructions:u", tenant="mover")
    assert billed == sum(counts(result.usage("cgroup"), "instructions:u", tenant="mover"))


@long_on_x86
def test_the_agent_lives_beside_the_guests_own_pmu_driver():
    result = on_kvm("life")
    both = result.passed("native", "both")
    assert "pmuv" in result.file("native", "pmus").split()
    assert int(both.out) == pytest.approx(40_000_000, rel=0.001)
    assert exact(stat_rows(both.err)[0]["value"], 40_000_000) and exact(result.own("native", "/work"), 40_000_000)
