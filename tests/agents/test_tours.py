"""The checks that every agent passes, on the recordings of Copilot CLI, Gemini CLI and pi."""

import shutil
from pathlib import Path

import pytest

from runfall.agents import installed
from runfall.testing import check_chunking, check_mangled, check_restart, check_truth, export_of, seeds
from tests.agents.tours import FIXTURES
from tests.support.pipeline import Pipeline

USUAL_HOMES = {"copilot": ".copilot", "gemini": ".gemini", "pi": ".pi/agent"}
TOURS = sorted(folder for agent in USUAL_HOMES for folder in (FIXTURES / agent).iterdir())


@pytest.fixture(params=TOURS, ids=lambda folder: f"{folder.parent.name}-{folder.name}")
def tour(request):
    return request.param.parent.name, request.param


def test_the_export_matches_the_truth(tour):
    check_truth(*tour, tour[1] / "truth.json")


def test_a_restart_changes_nothing(tour):
    check_restart(*tour)


def test_files_that_grow_in_random_pieces_give_the_same_rows(tour):
    for seed in seeds(quick=3):
        check_chunking(*tour, seed)


def test_mangled_records_stop_nothing(tour):
    for seed in seeds(quick=3):
        check_mangled(*tour, seed)


def test_no_record_is_skipped_or_unknown(tour, tmp_path):
    with Pipeline.of(tmp_path, *tour) as pipeline:
        (status,) = pipeline.drain().status()
    assert (status.state, status.skipped, status.unknown) == ("ok", 0, [])


def test_it_is_found_in_its_usual_home(tour, tmp_path):
    agent, folder = tour
    shutil.copytree(folder, tmp_path / USUAL_HOMES[agent])
    (home,) = installed()[agent].default_homes({}, tmp_path)
    assert export_of(agent, home)


def test_a_transcript_is_read_from_any_folder_above_it_and_under_any_name(tour, tmp_path):
    agent, folder = tour
    transcript = max(folder.rglob("*.jsonl"), key=lambda file: file.stat().st_size)
    above = [parent for parent in transcript.parents if parent.is_relative_to(folder)]
    renamed = Path(shutil.copy(transcript, tmp_path / "bug report.txt"))
    found = [
        [session["native_id"] for session in export_of(agent, source) if not session["parent_session_id"]]
        for source in (*above, renamed)
    ]
    assert found == [found[0]] * len(found)
    assert len(found[0]) == 1
