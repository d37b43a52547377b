import os
import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest
from reruns import correct, exported, failing, files, players, quick_run, scores  # noqa: F401
from support import query, write_jsonl

import tabwright


@contextmanager
def unreadable(folder):
    """Permissions would not stop a test that runs as root."""
    closed = str(Path(folder).absolute())

    def refusing(call, below):
        def guarded(path=".", *more, **options):
            if not isinstance(path, int) and f"{os.path.abspath(path)}{below}".startswith(f"{closed}/"):
                raise PermissionError(13, "Permission denied")
            return call(path, *more, **options)

        return guarded

    with pytest.MonkeyPatch.context() as patch:
        for name, below in (("scandir", "/"), ("stat", ""), ("lstat", "")):
            patch.setattr(os, name, refusing(getattr(os, name), below))
        yield


@pytest.mark.parametrize("folder", ["in", "in/closed"])
def test_a_folder_that_cannot_be_read_loses_nothing_and_fails_only_while_it_lasts(run, folder):
    players("in", range(5))
    players("in/closed", [5])
    run()
    with unreadable(folder):
        result = failing(run, prune=True)
    assert (result.pruned, result.failed, len(scores())) == (0, 1, 6)
    again = run()
    assert (again.skipped, again.failed, tabwright.status()["failures"]) == (6, 0, [])


def test_a_link_to_a_disk_that_is_not_mounted_is_not_gone(run):
    players("in", range(3))
    players("in/disk", [3])
    run()
    shutil.rmtree("in/disk")
    Path("in/disk").symlink_to("nowhere")
    assert (failing(run, prune=True).pruned, len(scores())) == (0, 4)


@pytest.mark.parametrize("sources", [["in/full", "in/emptied"], ["in"]])
def test_an_emptied_folder_beside_a_full_one_is_pruned_only_when_confirmed(run, sources):
    players("in/full", range(6))
    players("in/emptied", range(6, 9))
    run(sources)
    for file in Path("in/emptied").iterdir():
        file.unlink()
    for confirmed in ({}, {"confirm_prune": 2}):
        with pytest.raises(tabwright.TabwrightError, match=r"3 of the 3 documents of in/emptied.*--confirm-prune 3"):
            run(sources, prune=True, **confirmed)
    gone = [f"in/emptied/p{number}.txt" for number in range(6, 9)]
    assert (run(sources, prune=True, dry_run=True).pruned_documents, len(scores())) == (gone, 9)
    assert (run(sources, prune=True, confirm_prune=3).pruned_documents, len(scores())) == (gone, 6)
    assert tabwright.status()["last_run"]["pruned_documents"] == gone


@pytest.mark.parametrize("source", ["in/rows.jsonl", "."])
def test_a_half_written_file_of_rows_stops_a_prune(run, source):
    rows = [{"id": number, "text": f"Ada scored {number}"} for number in range(8)]
    write_jsonl("in/rows.jsonl", rows)
    run(source)
    write_jsonl("in/rows.jsonl", rows[:1])
    with pytest.raises(tabwright.TabwrightError, match="7 of the 8"):
        run(source, prune=True)
    assert len(scores()) == 8


def test_renamed_files_need_no_confirmation_and_take_their_corrections_along(run):
    players("in/old", range(4))
    run()
    correct("in/old/p1.txt", "name", "Adeline")
    Path("in/old").rename("in/new")
    assert (run(prune=True).pruned, run(model="openai/other").done) == (4, 4)
    assert exported()["in/new/p1.txt"]["name"] == "Adeline"
    assert tabwright.status()["waiting_decisions"] == 0


def test_the_corrections_of_a_file_that_was_renamed_and_changed_wait_and_return_with_it(run):
    players("in", range(3))
    run()
    correct("in/p1.txt", "name", "Adeline")
    Path("in/p1.txt").unlink()
    files(final="Ada scored 11")
    assert run(prune=True).pruned == 1
    assert query("SELECT document, value FROM _corrections WHERE flagged") == [("in/p1.txt", "Adeline")]
    assert tabwright.status()["waiting_decisions"] == 1
    files(found="Ada scored 1")
    run()
    assert (exported()["in/found.txt"]["name"], tabwright.status()["waiting_decisions"]) == ("Adeline", 0)
