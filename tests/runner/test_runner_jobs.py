"""From a tenant's console to its verdict, and from verdicts to JUnit XML and TAP."""
import base64
import io
import tarfile
from xml.etree import ElementTree

import pytest

from runner import qmp
from runner.hypervisor import TenantState
from runner.jobs import Job
from runner.results import Case, Results
from runner.status import RunError, Status
from runner.uefi import Uefi

STARTED = b"pmuv-job: boot 1 started\n"


def ended(status):
    return b"pmuv-job: boot 1 ended with status %d\n[    1.374075] reboot: Power down\n" % status


def follow(tmp_path, console, **settings):
    (tmp_path / "web.log").write_bytes(console)
    job = Job("web", tmp_path, **{"is_expected": True, **settings})
    job.follow(final=True)
    return job


@pytest.mark.parametrize("console, state, status, message", [
    (STARTED + ended(0), "OFF", 0, ""),
    (STARTED, "OFF", 0, ""),
    (STARTED + ended(3), "OFF", 1, "web: failed with status 3"),
    (STARTED + ended(77), "OFF", 77, "web: skipped"),
    (STARTED + ended(3) + STARTED + ended(0), "OFF", 0, ""),
    (STARTED, "CRASHED", 1, "its kernel crashed"),
    (STARTED + ended(143), "STOPPED", 0, "web: stopped by the operator, after its job had ended with status 143"),
    (b"", "REMOVED", 0, "web: removed by the operator"),
    (b"", "OFF", 2, "its job never started"),
    (b"[77 bytes were overwritten before they were read]\n", "OFF", 0, ""),
    (b"pmuv-job: error: the pmuv module did not load: why\n" + STARTED + ended(0), "OFF", 2, "module did not load: why"),
    (b"pmuv-job: there is no /bin/bash\n" + ended(127), "OFF", 2, "set packages = bash"),
    (b"pmuv-job: there is no /lib/ld-linux-aarch64.so.1\n" + ended(127), "OFF", 2, "link it with -static"),
])
def test_a_verdict_follows_from_the_console_and_the_tenants_state(tmp_path, console, state, status, message):
    case = follow(tmp_path, console).verdict(TenantState[state])
    assert case.status == status and message in case.message and bool(message) == bool(case.message)


def test_a_failure_carries_the_jobs_last_lines_and_nothing_else(tmp_path):
    console = b"boot\n" + STARTED + b"".join(b"%d\n" % n for n in range(99)) + b"no line feed" + b"pmuv-out: AAAA\n" + ended(1)
    assert follow(tmp_path, console).verdict(TenantState.OFF).last_lines == [*map(str, range(80, 99)), "no line feed"]


def test_a_prompt_and_inits_messages_are_echoed_without_their_cursor_control(tmp_path, capsys):
    follow(tmp_path, b"web# \x1b[6nls\nweb# \x1b[6n\rgoing down\n\rSent SIGTERM\n1%\r2%\n", echo=True)
    assert [line.removeprefix("     web | ") for line in capsys.readouterr().out.splitlines()] == [
        "web# ls", "web# going down", "Sent SIGTERM", r"1%\x0d2%"]


def test_a_jobs_output_stays_text_on_the_terminal_and_in_junit_and_tap(tmp_path, capsys):
    job = follow(tmp_path, STARTED + b"\x1b[2J<a>&]]>\x00\xff\xef\xbf\xbf \xc3\xa9\nok 7 - forged\n" + ended(1), echo=True)
    results = Results("a <b>", tmp_path)
    results.add(job.verdict(TenantState.OFF))
    results.add(Case("#\nok 9", Status.SKIPPED))
    results.write()
    spelt = r"\x1b[2J<a>&]]>\x00\xff\xef\xbf\xbf " + "\xe9"
    assert ElementTree.parse(tmp_path / "junit.xml").find("testcase/failure").text == f"{spelt}\nok 7 - forged"
    assert (tmp_path / "results.tap").read_text().splitlines() == [
        "TAP version 13", "1..2", "not ok 1 - web", "# web: failed with status 1", f"# {spelt}", "# ok 7 - forged",
        r"ok 2 - \# ok 9 # SKIP"]
    printed = capsys.readouterr()
    assert printed.out.startswith(f"     web | {spelt}\n") and f"    | {spelt}\n" in printed.err


def out_lines(files):
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w:gz") as tar:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
    return b"".join(b"pmuv-out: " + line for line in base64.encodebytes(archive.getvalue()).splitlines(True))


def test_out_holds_the_files_of_every_boot_and_leaves_the_log(tmp_path):
    job = follow(tmp_path, STARTED + b"one\n" + out_lines({"a": b"1", "b": b"1"}) + STARTED + out_lines({"b": b"22"}))
    assert job.extract_out() is None
    assert {path.name: path.read_bytes() for path in job.out.iterdir()} == {"a": b"1", "b": b"22"}
    assert job.log.read_bytes() == b"one\n"


@pytest.mark.parametrize("console", [out_lines({"a": b"1"})[:60] + b"\n", b"pmuv-out: ?\n", out_lines({"../escaped": b"1"})],
                         ids=["cut", "not base64", "a name that leads out"])
def test_a_damaged_out_fails_the_run(tmp_path, console):
    assert follow(tmp_path, console).extract_out().status == Status.FAILED and not (tmp_path / "escaped").exists()


def test_the_hypervisors_log_gives_the_state_of_every_tenant_that_there_has_been(load):
    hypervisor = Uefi(load("[tenant a]\n[tenant b]"))
    for line in ["pCPU 0 is online", "tenant a: crashed", "tenant a: boot 2", "tenant b: stopped by the operator",
                 "tenant c: boot 1", "tenant c: refused DMA at 0x1", "tenant c: removed", "error: a create was refused"]:
        hypervisor.read_log_line(f"pmuvisor: {line}")
    hypervisor.raise_if_failed()
    assert {name: state.name for name, state in hypervisor.states.items()} == {"a": "RUNNING", "b": "STOPPED", "c": "REMOVED"}
    assert hypervisor.crashes == {"a": 1}


def test_a_firmware_that_falls_to_its_shell_ends_the_run(load):
    hypervisor = Uefi(load("[tenant a]"))
    hypervisor.read_log_line("UEFI Interactive Shell v2.2")
    with pytest.raises(RunError, match="the firmware could not start"):
        hypervisor.raise_if_failed()


@pytest.mark.parametrize("dump, states", [
    ("CPU#0\n PC=00000000004faa28 X00=0\nX29=0\nPSTATE=60000000 -ZC- EL0t\nCPU#1\n PC=0000000000000000 X00=0\nPSTATE=3c9 EL2h\n",
     [(0x4faa28, "user"), (0, "off")]),
    ("CPU#0\nRIP=ffffffff81000000 RFL=00000246 [---Z-P-] CPL=0 II=0\nCPU#1\nRIP=0000000000401000 RFL=0 [-] CPL=3 II=0\n",
     [(0xffffffff81000000, "kernel"), (0x401000, "user")]),
])
def test_a_register_dump_gives_each_cpus_place(dump, states):
    assert [(cpu.address, cpu.mode) for cpu in qmp.parse_registers(dump)] == states
