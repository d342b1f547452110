from tests.support.scenarios import apply_template

PER_MACHINE = ("/virtualmachines/", "/networkinterfaces/", "/disks/")


def test_an_apply_that_changes_nothing_takes_lists_and_reads_no_single_machine(built):
    earlier = len(built.calls())

    apply_template(built)

    calls = built.calls()[earlier:]
    paths = [call["path"].lower() for call in calls]
    assert {call["method"] for call in calls} == {"GET"}
    assert any(path.endswith("/virtualmachines") for path in paths)
    assert [path for path in paths if any(part in path for part in PER_MACHINE)] == []
    assert len(paths) <= 20
