"""A bare-metal guest that tries everything, beside a Linux tenant; and faults of the hypervisor's own."""
import re
import shutil
import struct
import subprocess

import pytest

from harness import SCENARIOS, Run, arm64_only, built, counts, exact, run, stat_rows


def beside(mode, vcpus, *options):
    scenario = built() / f"hostile-{mode}"
    shutil.copytree(SCENARIOS / "hostile", scenario, dirs_exist_ok=True)
    with open(scenario / "pmuvisor.conf", "a") as config:
        config.write(f"vcpus = {vcpus}\nkernel = {built()}/bare.img\ncmdline = mode={mode}\n")
    result = run(scenario, *options)
    assert exact(result.own("honest", "/work"), 300_000_000)
    assert exact(stat_rows(result.passed("honest", "watched").err)[0]["value"], 300_000_000)
    result.passed("honest", "hold")
    result.check_sums()
    return result


def test_each_attempt_fails_in_that_guest_alone_in_both_of_its_boots():
    result = beside("probe", 2, "--pcpus", 2)
    log = result.log("hostile")
    assert "FAILED" not in log and log.count("ok: a buffer that changes") == 2 and log.count("ok: ") > 40
    assert "tenant hostile: powered off" in result.log("hypervisor")
    assert 20 <= result.log("hypervisor").count("tenant hostile: refused") < 100, "of some thousands"


@arm64_only
def test_floods_are_metered_to_their_cause_and_come_out_of_its_share():
    result = beside("flood", 1)
    ran, waited, served = (result.own("honest", "/work", f"{clock}-clock") for clock in ("cpu", "steal", "hypervisor"))
    assert 0.95 * 0.5 <= ran / (ran + waited + served) <= 0.55
    (caused,) = counts(result.usage("tenant"), "hypervisor-clock", tenant="hostile")
    assert caused > 200_000_000 and served < 0.01 * ran


FAULTS = {  # instructions to put in the hypervisor, and the class of exception that they must raise
    "an undefined instruction": ([0x00000000], 0x00),
    "a write to its code": ([0x10000000, 0xf9000000], 0x25),
    "a jump to its data": ([0x910003e0, 0xd61f0000], 0x21),
    "a stack overflow": ([0xa9bf03e0, 0x17ffffff], 0x25),
}


@arm64_only
@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_in_the_hypervisor_fails_the_run_at_once_and_names_its_place(tmp_path, fault):
    instructions, exception_class = FAULTS[fault]
    symbols = subprocess.run(["aarch64-linux-gnu-nm", built() / "pmuvisor.so"], capture_output=True, text=True).stdout
    image = bytearray((built() / "pmuvisor.efi").read_bytes())
    struct.pack_into(f"<{len(instructions)}I", image, int(re.search(r"(\w+) . entry_save_fp$", symbols, re.M)[1], 16),
                     *instructions)
    (tmp_path / "broken.efi").write_bytes(image)
    (tmp_path / "pmuvisor.conf").write_text(f"[tenant a]\nmemory = 128M\nkernel = {built()}/bare.img\n")
    result = Run(tmp_path, tmp_path / "out", "--efi", tmp_path / "broken.efi")
    place, cause = re.search(r"panic: exception at \+(\w+): cause (\w+)", result.messages).groups()
    assert result.status == 3 and int(cause, 16) >> 26 == exception_class
    trace = subprocess.run(["aarch64-linux-gnu-addr2line", "-fie", built() / "pmuvisor.so", place,
                            *re.findall(r"called from \+(\w+)", result.messages)], capture_output=True, text=True).stdout
    assert "cpu_main" in trace and ("entry_save_fp" in trace or fault == "a jump to its data")
