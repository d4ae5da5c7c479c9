"""The hot paths do not grow unnoticed. The emulated arm64 clock counts instructions, so these figures repeat."""
import re

from harness import Run, arm64_only, built, scenario

# Instructions for one hypercall from the bare-metal guest, including the guest's own loop, on a CPU that gets no mitigation.
# A read of one group is a peek, and a batch of two stops and folds the vCPU.
# Lower a figure when you make its hypercall cheaper.
RECORDED = {"null": 25, "switch": 113, "read": 336, "batch": 930}


@arm64_only
def test_no_hypercall_has_grown_by_more_than_a_tenth(tmp_path):
    scenario(tmp_path, f"[tenant bare]\nmemory = 128M\nkernel = {built()}/bare.img\ncmdline = mode=costs")
    result = Run(tmp_path, tmp_path / "out", "--cpu", "cortex-a72")
    measured = {name: int(value) for name, value in re.findall(r"^= (\w+) (\d+)", result.log("bare"), re.M)}
    assert result.status == 0 and measured.keys() == RECORDED.keys(), result.messages
    assert all(measured[name] <= 1.1 * RECORDED[name] for name in RECORDED), measured
