"""Trees of cgroups, and tasks that move, switch and die in them."""
import pytest

from harness import counts, exact, rows, run, stat_rows


@pytest.fixture(params=[1, 4])
def result(request):
    return run("hierarchy", "--pcpus", request.param)


def test_each_of_100_levels_is_exact_and_a_sibling_is_not_counted(result):
    table = stat_rows(result.passed("deep", "levels").err, "cgroup")
    *levels, sibling = (row for row in table if row["event"] == "instructions:u")
    assert len(levels) == 100
    assert all(exact(row["value"], 30_000_000) and row["percent"] == "100.00" for row in levels)
    assert (sibling["cgroup"], sibling["value"]) == ("sibling", "<not counted>")


def test_1000_cgroups_and_6_events_are_exact_with_64_descriptors(result):
    table = stat_rows(result.passed("deep", "wide").err, "cgroup")
    assert len(table) == 6000 and {row["percent"] for row in table} == {"100.00"}
    seen = {row["cgroup"]: row["value"] for row in table if row["event"] == "instructions:u"}
    assert all(exact(seen[f"wide/{i}"], 10_000 + 200 * i) for i in range(1000))


def test_1000_brief_cgroups_are_each_in_the_ledger(result):
    seen = {row["cgroup"]: row["count"] for row in result.usage("cgroup")
            if row["event"] == "instructions:u" and "removed" in row["note"]}
    assert all(exact(seen[f"/brief/{i}"], 1_000_000 + 200 * i) for i in range(1000))
    result.check_sums()


def test_a_cgroup_made_again_is_two_rows(result):
    first, second = counts(result.usage("cgroup"), "instructions:u", cgroup="/again")
    assert exact(first, 1_000_000) and exact(second, 2_000_000)


def test_a_task_that_moves_is_charged_to_each(result):
    assert exact(result.own("deep", "/move/a"), 2_000_000)
    assert exact(result.own("deep", "/move/b"), 3_000_000)


def test_a_task_moved_while_it_runs_elsewhere_loses_nothing(result):
    parts = [result.own("deep", f"/pushed/{name}") for name in ("from", "to")]
    assert exact(sum(parts), 200_000_000) and min(parts) > 1_000_000


def test_a_last_slice_is_charged_to_a_cgroup_that_goes_at_once(result):
    assert exact(result.own("deep", "/exits"), 4_000_000)


def test_only_a_switch_between_cgroups_counts_or_calls(result):
    switches, calls = map(int, result.passed("deep", "across").out.split())
    assert switches == 1000 and calls == 2000
    assert result.passed("deep", "inside").out.split() == ["0", "0"]


def test_a_cgroup_past_the_quota_goes_to_its_ancestor_and_says_so(result):
    (row,) = (row for row in result.usage("cgroup")
              if (row["cgroup"], row["event"]) == ("/a/b", "instructions:u"))
    assert exact(row["count"], 7_000_000) and "past the quota" in row["note"]
    assert "refused_tags: 2" in result.passed("tight", "info").out
    own_view = rows(result.passed("tight", "usage").out)
    assert counts(own_view, "instructions:u", cgroup="/a/b") == [int(row["count"])]
