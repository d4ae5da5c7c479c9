"""Rate cards as spreadsheets save them."""
import pytest

from fleet import FakeHost
from harness import pmuvctl, rows

PLAIN = "event,per,price,currency\ninstructions,1000000000,0.002,USD\ncycles,1000,1.25,USD\n"


@pytest.fixture(scope="module")
def priced(tmp_path_factory):
    folder = tmp_path_factory.mktemp("r")
    host = FakeHost(folder / "s", "alpha")
    host.work("/a", 1_000_000)
    host.collect_at(folder / "ledger.db", "2026-03-01 00:00:00")
    host.crash()

    def bill(card):
        (folder / "card").write_bytes(card.encode() if isinstance(card, str) else card)
        return pmuvctl("bill", "--ledger", "ledger.db", "--rates", "card", "--format", "csv", "--tenant", "web",
                       cwd=folder, check=False)
    return bill


@pytest.mark.parametrize("card", [
    PLAIN,
    "\ufeff" + PLAIN.replace("\n", "\r\n"),
    PLAIN.replace("\n", "\r").strip(),
    PLAIN.replace(",", "\t").encode("utf-16"),
    PLAIN.encode("utf-16-be"),
    "sep=;\n" + PLAIN.replace(",", ";").replace(".", ","),
    "Preise für 2026;;;\n;;;\nEvent;Per;Price;Currency\ninstructions;1.000.000.000;0,002;usd\n;;;\n"
    "cycles;1.000;1,250;USD\n".encode("cp1252"),
    'Our rates, 2026\n\nCURRENCY , Notes,PRICE,Event,Per,\nUSD,"two\nlines",2E-3,Instructions,1.00E+09,\n'
    '# old\nUSD,,1.250, cpu-cycles ,"1,000"\n',
    'event,per,price,currency\ninstructions,"1,000,000,000","0.002",USD\ncycles,1 000,1.25,USD\n',
    "event;per;price;currency\ninstructions;1,00E+09;,002;USD\ncycles;1\u00a0000;1,25;USD\n",
])
def test_each_gives_the_same_bill(priced, card):
    done = priced(card)
    assert [row["amount"] for row in rows(done.stdout)][:2] == ["0.000006", "2500"], done.stderr


@pytest.mark.parametrize("card, message", [
    ("", "card:1: there is no column 'event'"),
    ("title\nevent,per,cost,currency\n", "card:2: there is no column 'price'"),
    ("event,per,price,currency\n", "card:1: there are no rates"),
    ("event;per;price;currency\ncycles;1.000;2;EUR\n", "card:2: per '1.000' is ambiguous"),
    ('event,per,price,currency\ncycles,1,"1,250",EUR\n', "card:2: price '1,250' is ambiguous"),
    (PLAIN + "cpu-clock,1,0,002,USD\n", "card:4: the row has 5 cells"),
    (PLAIN + "\ncpu-cycles,1,1,USD\n", "card:5: cpu-cycles has a price already, on line 3"),
    (PLAIN + "instrucions:u,1,1,USD\n", "card:4: unknown event 'instrucions:u' (did you mean instructions?)"),
    (PLAIN + "cpu-clock,0,1,USD\n", "card:4: per '0' is zero"),
    (PLAIN + "cpu-clock,1,-1,USD\n", "card:4: price '-1' is negative"),
    (PLAIN + "cpu-clock,1,1E999,USD\n", "card:4: price '1E999' is not a number"),
    (PLAIN + "cpu-clock,1E99,1,USD\n", "card:4: per '1E99' has more than 64 characters in full"),
    (PLAIN + "cpu-clock,1,1E-63,USD\n", "card:4: price '1E-63' has more than 64 characters in full"),
    (PLAIN + "cpu-clock,1,,USD\n", "card:4: the price is missing"),
    (PLAIN + "cpu-clock,1,1,$\n", "card:4: currency '$' is not a code"),
    (PLAIN + 'cpu-clock,1,"1,USD\n', "card:4: a quotation mark is never closed"),
    ("event,per,price,currency,price\n", "card:1: there are two columns 'price'"),
    ("event,per,price,currency,tennant\ncycles,1,1,USD,web\n", "did you mean tenant?"),
    ("event,per,price,currency,since\ncycles,1,1,USD,1/2/2026\n", "card:2: start '1/2/2026' is not a date"),
    (b"PK\3\4\0\0\0", "save it as CSV"),
    (b"\n" * (5 << 20), "the limit is 4 MiB"),
], ids=lambda value: repr(value[-40:]))
def test_a_doubt_gets_its_line_and_cause(priced, card, message):
    done = priced(card)
    assert (done.returncode, done.stdout) == (1, "") and message in done.stderr
