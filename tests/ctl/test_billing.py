"""Periods, prices and invoices, against Python's own exact arithmetic."""
import json
import re
import shlex
import sqlite3
import subprocess
from fractions import Fraction

import pytest

from harness import PMUVCTL, counts, pmuvctl, rows, usage

CARD = "event,per,price,currency\ninstructions,1000000000,0.002,USD\ncycles,3,0.000001,USD\n"
POD = "/kubepods/burstable/pod2c48913c-b29f-11e7-9350-020968147796"
SECOND = 10**9


@pytest.fixture
def card(tmp_path):
    (tmp_path / "rates.csv").write_text(CARD)
    return tmp_path / "rates.csv"


def bill(ledger, card, *more):
    return rows(pmuvctl("bill", "--ledger", ledger, "--rates", card, "--format", "csv", *more).stdout)


def total(table):
    return sum(Fraction(row["amount"]) for row in table)


def hourly(host, ledger, hours, day="2026-03-01"):
    """Hour N has N seconds of work, and a little more."""
    for hour in hours:
        host.work("/a", hour * SECOND + 1)
        host.work("/b/c", 7, vcpu=1)
        host.collect_at(ledger, f"{day} {hour:02}:00:00")


def test_a_bill_is_exact_and_drops_nothing(ledger, new_host, card):
    host = new_host(meter="instructions, cycles, branch-misses")
    host.work("/a", 123_456_789)
    host.collect_at(ledger, "2026-03-01 00:00:00")
    done = pmuvctl("bill", "--ledger", ledger, "--rates", card, "--format", "csv", "--tenant", "web")
    by_event = {row["event"]: row for row in rows(done.stdout)}
    assert by_event["instructions"]["amount"] == "0.000740740734"
    assert by_event["cycles"]["amount"] == "82.304526"
    assert (by_event["cpu-clock"]["count"], by_event["cpu-clock"]["note"]) == ("123456789", "no price")
    assert by_event["branch-misses"]["count"] == "<not supported>"
    assert "no price is not charged: cpu-clock" in done.stderr
    as_json = json.loads(pmuvctl("bill", "--ledger", ledger, "--rates", card, "--format", "json",
                                 "--tenant", "web").stdout)
    assert [{key: str(value) for key, value in row.items()} for row in as_json] == rows(done.stdout)
    assert "Total for alpha/web: 82.31 USD" in pmuvctl("bill", "--ledger", ledger, "--rates", card).stdout


def test_adjacent_periods_add_up_exactly_and_a_split_is_marked(ledger, host):
    hourly(host, ledger, range(5))
    edges = ["1970-01", "2026-03-01T01:00", "2026-03-01T01:20:07", "2026-03-01 02:40+01:00",
             "2026-03-01T03:30:00.5Z", "2027-01-01"]
    parts = [usage(ledger, "cgroup", "--from", since, "--to", until) for since, until in zip(edges, edges[1:])]
    for row in usage(ledger, "cgroup"):
        assert int(row["count"]) == sum(sum(counts(part, row["event"], tenant=row["tenant"], cgroup=row["cgroup"]))
                                        for part in parts)
    assert counts(parts[1], "cpu-clock", cgroup="/a") == [(2 * SECOND + 1) * 1207 // 3600]
    assert not any(row["note"] for row in parts[0]) and {row["note"] for row in parts[1]} == {"split"}


def test_a_period_from_a_day_to_the_same_day_is_said_to_be_empty(ledger, host):
    hourly(host, ledger, range(2))
    same, following = (pmuvctl("usage", "--ledger", ledger, "--from", "2026-03-01", "--to", until)
                       for until in ("2026-03-01", "2026-03-02"))
    assert "the period is empty" in same.stderr and "web" not in same.stdout
    assert not following.stderr and "web" in following.stdout


def test_every_view_has_the_same_total_and_a_pod_is_billed_once(ledger, host, card):
    card.write_text(CARD.replace(",3,", ",8,") + "vcpu-online,1E9,0.5,USD\nmemory-held,1000,0.25,USD\n")
    host.work(f"{POD}/{'a' * 64}", 1000)
    host.work(f"{POD}/{'b' * 64}", 200)
    host.work(POD, 30)
    host.work("/system.slice/nginx.service/worker", 4)
    host.ask("uptime", 10 * SECOND - host.ask("uptime", 0))
    host.collect_at(ledger, "2026-03-01 00:00:00")
    assert counts(usage(ledger, "pod"), "cpu-clock", pod=POD[-36:]) == [1230]
    assert counts(usage(ledger, "container"), "cpu-clock", container="b" * 64) == [200]
    assert counts(usage(ledger, "unit"), "cpu-clock", unit="nginx.service") == [4]
    views = ("host", "account", "tenant", "cgroup", "vcpu", "pod", "container", "unit")
    assert len({total(bill(ledger, card, "--by", by)) for by in views}) == 1
    assert total(bill(ledger, card, "--tenant", "batch")) == 10 * Fraction("0.5") + 2 * 10 * Fraction("0.25")


def test_prices_by_tenant_account_and_date(ledger, new_host, card):
    card.write_text("event,per,price,currency,tenant,account,since\n"
                    "cpu-clock,1E9,1,USD,,,\ncpu-clock,1E9,10,USD,,,2026-03-01T02:00\n"
                    "cpu-clock,1E9,100,USD,,acme,2026-03-01T03:00\ncpu-clock,1E9,5,EUR,batch,,\n")
    for host in (new_host("alpha"), new_host("beta", web="account = acme")):
        host.work("/x", SECOND, tenant=1)
        hourly(host, ledger, range(5))
    priced = {account: round(total(bill(ledger, card, "--account", account)))
              for account in ("alpha/web", "acme", "beta/batch")}
    assert priced == {"alpha/web": 1 + 2 + 30 + 40, "acme": 1 + 2 + 30 + 400, "beta/batch": 5}


def test_sums_past_64_bits(ledger, host, postgres):
    hourly(host, ledger, range(4))
    statement = "UPDATE usage SET c0 = 9000000000000000000 WHERE kind = 0 AND number = 2"
    if isinstance(ledger, str):
        postgres.sql(ledger, statement)
    else:
        with sqlite3.connect(ledger) as db:
            db.execute(statement)
    assert counts(usage(ledger, "cgroup"), "instructions", cgroup="/a") == [36 * 10**18]


def invoice(ledger, card, since, until, *more, **options):
    return pmuvctl("invoice", "--ledger", ledger, "--rates", card, "--account", "alpha/web",
                   "--from", since, "--to", until, *more, **options)


def test_an_invoice_is_frozen_and_late_usage_is_corrected_at_its_rates(ledger, host, card):
    card.write_text("event,per,price,currency\ncpu-clock,1E9,0.004,USD\ncycles,2E9,0.004,USD\n")
    host.work("/a", SECOND)
    host.collect_at(ledger, "2026-03-31 23:00:00")
    first = invoice(ledger, card, "2026-03", "2026-04").stdout
    assert "Invoice 1\n" in first and "Total due: 0.01 USD" in first, "rounded once, not 0.00 + 0.00"

    host.work("/a", 2000 * SECOND)
    host.collect_at(ledger, "2026-04-01 01:00:00")
    card.write_text("event,per,price,currency\ncpu-clock,1E9,1,USD\n")
    second = json.loads(invoice(ledger, card, "2026-04", "2026-05", "--format", "json").stdout)
    corrected = [(line["event"], line["amount"]) for line in second["lines"]
                 if line["note"] == "correction of invoice 1" and line["price"]]
    assert corrected == [("cpu-clock", "4"), ("cycles", "4")] and second["total"] == "1008.00"
    assert "correction" not in invoice(ledger, card, "2026-05", "2026-06").stdout

    assert pmuvctl("invoice", "--ledger", ledger, "--number", 1).stdout == first
    assert "invoice 2 covers" in invoice(ledger, card, "2026-04-15", "2026-07", check=False).stderr
    assert [row["total"] for row in rows(pmuvctl("invoice", "--ledger", ledger, "--format", "csv").stdout)] \
        == ["0.01", "1008.00", "0.00"]


def test_a_roll_up_changes_no_bill_and_no_invoice(ledger, host, card):
    for day in ("01", "02", "03"):
        hourly(host, ledger, range(1, 24, 4), f"2026-03-{day}")
    invoice(ledger, card, "2026-03-01", "2026-03-02T06:30")
    periods = [(), ("--from", "2026-03-02", "--to", "2026-03-03"), ("--to", "2026-03-02")]
    before = [bill(ledger, card, "--by", "cgroup", *period) for period in periods]
    fewer = int(pmuvctl("rollup", "--ledger", ledger, "--before", "2026-04").stdout.split()[3])
    assert fewer > 30 and [bill(ledger, card, "--by", "cgroup", *period) for period in periods] == before
    assert "correction" not in invoice(ledger, card, "2026-03-02T06:30", "2026-04").stdout


def test_reconcile_brackets_each_saved_count_across_reboots(ledger, host, tmp_path):
    def save(boot, **counted):
        uptime = host.ask("uptime", 5)
        host.ask("uptime", 5)
        return "tenant,boot_id,boot,uptime,cgroup,event,count\n" + "".join(
            f"web,{boot_id},{boot},{uptime},{'/a' if name == 'a' else '(total)'},cpu-clock,{count}\n"
            for name, count in counted.items())

    def verdicts(text):
        (tmp_path / "saved.csv").write_text(text)
        done = pmuvctl("reconcile", "--ledger", ledger, "--format", "csv", tmp_path / "saved.csv", check=False)
        return done.returncode, [row["verdict"] for row in rows(done.stdout)]

    host.work("/a", 1000)
    host.collect_at(ledger, "2026-03-01 00:00:00")
    boot_id = usage(ledger, "cgroup")[0]["boot_id"]
    host.work("/a", 500)
    honest, low, high = save(1, a=1500, total=1500), save(1, a=999), save(1, a=1501)
    host.reboot()
    host.work("/a", 40)
    honest += save(2, a=40, total=1540)
    host.collect_at(ledger, "2026-03-01 01:00:00")
    assert verdicts(honest) == (0, ["agrees"] * 4)
    assert verdicts(low + high) == (1, ["the ledger has more", "the ledger has less"])
    assert verdicts(save(2, a=50)) == (1, ["not collected yet"])


def test_a_table_shows_quantities_only_at_a_terminal(tmp_path, new_host):
    def cells(*options, terminal=True):
        command = shlex.join([str(PMUVCTL), "usage", "--ledger", str(ledger), "--tenant", "web", *options])
        printed = subprocess.run(["script", "-qec", command, "/dev/null"] if terminal else ["sh", "-c", command],
                                 stdin=subprocess.DEVNULL, capture_output=True, text=True, check=True).stdout
        titles, row = printed.splitlines()[2:4]
        return dict(zip(titles.split(), re.split("  +", row)))

    ledger, host = tmp_path / "ledger.db", new_host(meter="instructions, branch-misses")
    host.work("/a", 90 * 10**9 + 1)
    host.collect_at(ledger, "2026-03-01 00:00:00")
    assert {"instructions": "270 billion", "cpu-clock": "1.5 minutes", "branch-misses": "<not supported>",
            "memory-held": "180 MiB-seconds"}.items() <= cells().items()
    assert {"instructions": "270000000003", "cpu-clock": "90000000001"}.items() <= cells("--raw").items()
    assert cells(terminal=False) == cells("--raw")
