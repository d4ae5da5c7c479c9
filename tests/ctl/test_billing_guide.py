"""docs/billing.md, as written. The test leaves build/report.png, of which docs/report.png is a copy."""
import random
import subprocess

import guides
from books import HOUR
from browser import Browser
from harness import BUILD, usage

POD = "/kubepods/burstable/pod2c48913c-b29f-11e7-9350-020968147796"
SHOP, CACHE = (f"{POD}/{random.Random(seed).getrandbits(256):064x}" for seed in (1, 2))
HOURS_A_DAY = {SHOP: 3, CACHE: 0.8, "/system.slice/postgresql.service": 1.5, "/system.slice/backup.service": 0.2}


def work_a_day(host, day):
    """The weekends are quiet, and the backup runs away on the 18th."""
    for path, hours in HOURS_A_DAY.items():
        hours *= 40 if day == 18 and "backup" in path else 0.5 if day % 7 < 2 else 1 + day * 7 % 11 / 40
        host.work(path, round(hours * HOUR))
    host.work("/system.slice/render.service", 2 * HOUR, tenant=1)


def test_the_guide_to_a_month_of_billing(new_host, tmp_path):
    host, clock = new_host("fra1", web="account = acme"), tmp_path / "bin/pmuvctl"
    clock.parent.mkdir()
    # The guide shows a bill's table as a terminal gets it.
    clock.write_text(f"""#!/bin/bash
export TZ=UTC
set -o pipefail
command=(faketime --exclude-monotonic -f "$NOW" {BUILD}/bin/pmuvctl "$@")
[[ $1 = bill && $* != *--format* ]] || exec "${{command[@]}}"
SHELL=/bin/bash script -qec "${{command[*]@Q}}" /dev/null | tr -d '\\r'
""")
    clock.chmod(0o755)

    def collect(when):
        host.wait_until(when)
        subprocess.run([clock, "collect", "--once", "--interval", "86400", "--ledger", tmp_path / "ledger.db", host.channel],
                       env=guides.environment(NOW=when), check=True)

    collect("2026-03-01 00:00:00")
    for day in range(1, 32):
        work_a_day(host, day)
        if day == 20:
            boot_id, uptime = usage(tmp_path / "ledger.db", "cgroup")[0]["boot_id"], host.ask("uptime", 0)
            (tmp_path / "usage.csv").write_text("tenant,boot_id,boot,uptime,cgroup,event,count\n"
                                                f"web,{boot_id},1,{uptime},(total),instructions,{host.ask('total', 0, 0)}\n")
        collect(f"2026-03-{day + 1:02} 00:00:00" if day < 31 else "2026-04-01 00:00:00")
    host.wait_until("2026-04-01 00:01:00")
    guides.run(guides.commands("docs/billing.md"), tmp_path, exact=True,
               env=guides.environment(clock.parent, NOW="2026-04-01 00:01:00"))

    browser = Browser(tmp_path / "profile")
    try:
        browser.open(tmp_path / "outbox/account-acme.html", 900)
        assert "billed on invoice EH-1 of 1 April 2026" in browser.text()
        assert "Unit backup.service" in browser.text(), "an account's only tenant starts open"
        (BUILD / "report.png").write_bytes(browser.picture())
    finally:
        browser.close()
