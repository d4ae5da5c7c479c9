"""FOCUS, Prometheus and HTML, with cgroups that are named to make trouble."""
import json
import os
import re
import subprocess
import urllib.error
import urllib.request
from fractions import Fraction
from html.parser import HTMLParser

import pytest

from fleet import SERVERS, eventually, free_port
from harness import counts, pmuvctl, rows, usage

NAMES = ["=cmd|' C calc'!A0.service", "<script>document.title=1<\\script>", "<img src=x onerror=alert(1)>",
         "'); DROP TABLE usage;--", 'a,"b"\\', "%s%n", "é"]
MANDATORY = """BilledCost ContractedCost EffectiveCost ListCost PricingQuantity BillingPeriodStart
BillingPeriodEnd ChargePeriodStart ChargePeriodEnd BillingAccountId BillingAccountName BillingCurrency
ChargeCategory ChargeClass ChargeDescription InvoiceIssuerName PricingUnit ServiceCategory ServiceName
ProviderName PublisherName ServiceProviderName HostProviderName""".split()


@pytest.fixture
def card(tmp_path, ledger, host):
    for hour, name in enumerate(NAMES + ["\x1b[2J\udcff"]):
        host.work("/" + name, 1_000_000)
        host.collect_at(ledger, f"2026-03-01 {hour:02}:00:00")
    (tmp_path / "rates.csv").write_text("event,per,price,currency\ninstructions,1E6,0.125,USD\n")
    return tmp_path / "rates.csv"


def test_names_stay_text_in_csv_json_and_tables(ledger, card):
    expected = {"/" + name for name in NAMES} | {r"/\x1b[2J\xff", "/", "(untagged)"}
    assert {row["cgroup"] for row in usage(ledger, "cgroup")} == expected
    as_json = json.loads(pmuvctl("usage", "--ledger", ledger, "--by", "cgroup", "--format", "json").stdout)
    assert {row["cgroup"] for row in as_json} == expected
    assert "\x1b" not in pmuvctl("bill", "--ledger", ledger, "--rates", card, "--by", "cgroup").stdout
    assert counts(usage(ledger, "unit"), "cpu-clock", unit="'" + NAMES[0]) == [1_000_000]


def test_focus_rows_multiply_out_and_add_up(ledger, card):
    table = rows(pmuvctl("bill", "--ledger", ledger, "--rates", card, "--format", "focus",
                         "--from", "2026-02", "--to", "2026-04").stdout)
    assert set(MANDATORY) < set(table[0]) and all(all(row.values()) for row in table)
    for row in table:
        assert Fraction(row["ListUnitPrice"]) * Fraction(row["PricingQuantity"]) == Fraction(row["ListCost"])
        assert (row["BillingPeriodStart"], row["ChargePeriodEnd"]) == ("2026-02-01T00:00:00Z", "2026-04-01T00:00:00Z")
        assert (row["AllocatedResourceId"] == "NULL") == (row["AllocatedResourceName"] == "NULL")
    priced = [row for row in table if row["BilledCost"] != "0"]
    assert sum(Fraction(row["BilledCost"]) for row in priced) == 8 * 3 * Fraction("0.125")
    assert {(row["PricingUnit"], row["ResourceId"]) for row in priced} == {("1000000 Instructions", "alpha/web")}


def get(url):
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=30) as reply:
        return reply.read().decode()


def serve(start, ledger):
    server = start("pmuvctl", "serve", "--ledger", ledger, "--listen", "127.0.0.1:0", stdout=subprocess.PIPE)
    return server.stdout.readline().split()[1].decode()


def test_no_counter_falls_when_cgroups_tenants_or_hosts_start_again(ledger, new_host, start):
    def scrape():
        pmuvctl("collect", "--once", "--ledger", ledger, host.channel)
        series = dict(line.rsplit(" ", 1) for line in get(url).splitlines() if not line.startswith("#"))
        assert all(int(series[name]) >= int(value) for name, value in last.items())
        last.update(series)

    host, last = new_host(), {}
    host.work("/a", 5000)
    pmuvctl("collect", "--once", "--ledger", ledger, host.channel)
    url = serve(start, ledger)
    scrape()
    host.ask("rmdir", 0, host.keys.pop((0, "/a")))
    scrape()
    host.work("/b", 1)
    host.work("/a", 100)
    scrape()
    host.reboot()
    host.work("/a", 20)
    scrape()
    host.crash()
    host = new_host()
    host.work("/a", 3)
    scrape()
    assert last['container_perf_events_total{host="alpha",tenant="web",id="/a",name="",cpu="",event="cpu-clock"}'] == "5123"
    with pytest.raises(urllib.error.HTTPError, match="404"):
        get(url + "/x")


def test_prometheus_scrapes_it(ledger, card, start, tmp_path):
    url, port = serve(start, ledger), free_port()
    assert subprocess.run([SERVERS / "usr/bin/promtool", "check", "metrics"], input=get(url).encode()).returncode == 0
    (tmp_path / "prometheus.yml").write_text(json.dumps({"scrape_configs": [
        {"job_name": "pmuvisor", "scrape_interval": "1s", "static_configs": [{"targets": [url.split("/")[2]]}]}]}))
    start(SERVERS / "usr/bin/prometheus", "--config.file=prometheus.yml", "--storage.tsdb.path=data",
          f"--web.listen-address=127.0.0.1:{port}", cwd=tmp_path, stderr=subprocess.DEVNULL)

    def ask():
        try:
            query = "container_perf_events_total%7Bevent=%22instructions%22%7D%3E0"
            return json.loads(get(f"http://127.0.0.1:{port}/api/v1/query?query={query}"))["data"]["result"]
        except OSError:
            return None

    seen = {series["metric"]["id"]: series["value"][1] for series in eventually(ask)}
    assert seen == {name: "3000000" for name in ["/" + name for name in NAMES] + [r"/\x1b[2J\xff"]}


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, text):
        self.texts.append(text.strip())


def test_the_report_in_chromium(ledger, card, tmp_path):
    written = pmuvctl("report", "--ledger", ledger, "--rates", card, "--out", tmp_path / "reports").stdout.split()
    assert [os.path.basename(path) for path in written] == ["batch.html", "web.html"]
    # Chromium can make its sandbox neither as root nor in a container with no privileges.
    document = subprocess.run(
        ["chromium", "--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
         "--disable-background-networking", "--disable-component-update", f"--user-data-dir={tmp_path}/profile",
         *["--no-sandbox"] * (os.geteuid() == 0 or "container" in os.environ), "--dump-dom", f"file://{written[1]}"],
        capture_output=True, encoding="utf-8", timeout=120).stdout
    page = Page(document)
    assert {"Statement for web", "3.00 USD", "24,000,000", *("/" + name for name in NAMES)} <= set(page.texts)
    assert not any(tag in ("script", "img", "link") or {"src", "href"} & set(more) for tag, more in page.tags)
    bars = [int(re.match(r"\d+", text)[0]) for text in page.texts if re.match(r"\d+ from 2026", text)]
    assert len(bars) == 30 and sum(bars) == 24_000_000 and sum(map(bool, bars)) > 25
    assert "batch" not in document
