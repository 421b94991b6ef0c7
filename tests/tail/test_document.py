import os

from tests.tail.driver import Driver, append, records


def test_each_version_of_a_document_is_decoded_once(tmp_path):
    file, driver = append(tmp_path / "a.json", b'{\n  "n": 1\n}', age_s=60), Driver(tmp_path)
    assert driver.keys() == [1]
    file.touch()
    assert driver.restart().keys() == []
    file.write_bytes(records(2))
    assert [(event.key, event.ts) for event in driver.events()] == [("2", 2)]


def test_a_rewrite_that_leaves_size_and_time_alone_is_still_found(tmp_path):
    file = append(tmp_path / "a.json", records(1))
    driver, before = Driver(tmp_path), file.stat()
    assert driver.keys() == [1]
    file.write_bytes(records(2))
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert driver.keys(after_ms=3000) == [2]


def test_a_document_caught_empty_is_a_problem_only_if_it_stays_so(tmp_path):
    file, driver = append(tmp_path / "a.json", b""), Driver(tmp_path)
    driver.now = int(file.stat().st_mtime * 1000)
    driver.keys()
    assert driver.source.status().skipped == 0
    driver.keys(after_ms=3000)
    assert driver.source.status().skipped == 1
    file.write_bytes(records(1))
    assert driver.keys() == [1]
    assert driver.source.status().skipped == 0
