"""Follows a tenant's console, and judges its job by the marker lines that guest/etc/run-job prints there."""
import base64
import binascii
import collections
import re
import shutil
import subprocess
import time
from collections.abc import Sequence
from pathlib import Path

from .hypervisor import TenantState
from .processes import Tail
from .results import LAST_LINES, Case, judge_exit_status
from .status import Status
from .terminal import printable, show

# run-job makes this key (Ctrl-^) the terminal's suspend key. On it, run-job sends /out and powers off.
GIVE_UP_KEY = b"\x1e"

STARTED = re.compile(r"pmuv-job: boot \d+ started$")
ENDED = re.compile(r"pmuv-job: boot \d+ ended with status (\d{1,3})$")
ERROR = re.compile(r"pmuv-job: error: (.*)")
NO_INTERPRETER = re.compile(r"pmuv-job: there is no (.*)")
OUT = "pmuv-out: "
# After a job has ended, init and the kernel print lines that say nothing about the job.
POWER_DOWN = re.compile(r"\[ *\d+\.\d+\] reboot: Power down$")
# The shell asks for the cursor's place at each prompt, and init starts its lines with a carriage return. The log keeps both.
CURSOR_CONTROL = re.compile(r"\x1b\[6n\r?|^\r")
OVERWRITTEN = re.compile(r"\[\d+ bytes were overwritten before they were read\]")


def explain_missing_interpreter(program: str) -> str:
    name = program.rpartition("/")[2]
    if name.startswith("ld-"):
        return (f"its job is linked dynamically, and the tenant has no {program}: "
                "link it with -static, or set packages = libc6")
    advice = "start it with #!/bin/sh, or set packages = bash" if name == "bash" else "add its package with packages = NAME"
    return f"its job needs {program}, which the tenant does not have: {advice}"


class Job:
    """The job of one tenant. If the tenant boots again, only the last boot is judged."""

    def __init__(self, name: str, out: Path, is_expected: bool = False, timeout: int | None = None, echo: bool = False) -> None:
        self.name = name
        self.log = out / f"{name}.log"
        self.out = out / f"{name}.out"
        # Whether the scenario has a job for the tenant, which then must start.
        self.is_expected = is_expected
        self.timeout = timeout
        self.echo = echo
        self.console = Tail(self.log)
        self.started_at: float | None = None
        self.exit_status: int | None = None
        self.error: str | None = None
        # The runner sets these when it gives up on the job.
        self.timed_out: str | None = None
        self.given_up_at: float | None = None
        self.last_lines: collections.deque[str] = collections.deque(maxlen=LAST_LINES)

    @property
    def is_running(self) -> bool:
        return self.started_at is not None and self.exit_status is None

    @property
    def is_overdue(self) -> bool:
        return bool(self.timeout and self.started_at and self.is_running and time.monotonic() - self.started_at > self.timeout)

    def _read_line(self, line: str) -> None:
        if STARTED.search(line):
            self.started_at, self.exit_status = time.monotonic(), None
            self.last_lines.clear()
            return
        line, marker, _ = line.partition(OUT)
        if marker and not line:
            return
        if self.echo:
            show(printable(f"{self.name:>8} | {CURSOR_CONTROL.sub('', line)}".replace("\t", " ")))
        if found := ENDED.search(line):
            self.exit_status = int(found[1])
            # The job's last line may have had no line feed.
            self.last_lines.extend(filter(None, [line[:found.start()]]))
        elif found := ERROR.search(line):
            self.error = self.error or found[1]
        elif found := NO_INTERPRETER.search(line):
            self.error = self.error or explain_missing_interpreter(found[1])
        elif OVERWRITTEN.fullmatch(line):
            self.started_at = self.started_at or time.monotonic()
        elif self.exit_status is None and not POWER_DOWN.search(line):
            self.last_lines.append(line)

    def follow(self, final: bool = False) -> None:
        for line in self.console.lines(final):
            self._read_line(line)

    def extract_out(self) -> Case | None:
        """Unpacks /out, and takes it and the start markers out of the log. Returns a failure if /out is damaged."""
        text = self.log.read_bytes() if self.log.exists() else b""
        encoded = re.findall(rb"pmuv-out: (.*)", text)
        self.log.write_bytes(re.sub(rb"pmuv-out: .*\n?|pmuv-job: boot \d+ started\n", b"", text))
        if not encoded:
            return None
        damaged = Case(f"{self.name} /out", Status.FAILED, f"{self.name}: its /out arrived damaged")
        shutil.rmtree(self.out, ignore_errors=True)
        self.out.mkdir()
        try:
            archives = b"".join(base64.b64decode(line, validate=True) for line in encoded)
        except binascii.Error:
            return damaged
        # There is one archive for each boot. tar refuses names that lead out of the folder.
        done = subprocess.run(["tar", "-xzi", "-C", self.out, "--no-same-owner", "--no-same-permissions"], input=archives)
        return damaged if done.returncode else None

    def verdict(self, state: TenantState, hints: Sequence[str] = ()) -> Case:
        """The hints are likely causes, which a failed job's message gains."""
        def failure(status: Status, cause: str) -> Case:
            return Case(self.name, status, f"{self.name}: {cause}", list(self.last_lines))

        if self.error:
            return failure(Status.SETUP, self.error)
        if self.timed_out:
            return failure(Status.TIMEOUT, self.timed_out)
        if state in (TenantState.STOPPED, TenantState.REMOVED):
            cause = "removed by the operator" if state == TenantState.REMOVED else state.value
            ended = f", after its job had ended with status {self.exit_status}" if self.exit_status else ""
            return Case(self.name, Status.PASSED, f"{self.name}: {cause}{ended}")
        if state == TenantState.CRASHED:
            return failure(Status.FAILED, f"its kernel crashed: see {self.log}")
        if self.is_expected and self.started_at is None and self.exit_status is None:
            return failure(Status.SETUP, f"its job never started: see {self.log}")
        # A job that powers its tenant off leaves no status, and has passed.
        case = judge_exit_status(self.name, self.exit_status or 0, list(self.last_lines))
        if case.has_failed and hints:
            return Case(case.name, case.status, "; ".join([case.message, *hints]), case.last_lines)
        return case
