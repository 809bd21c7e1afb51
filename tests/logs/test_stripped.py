"""Logs that keep only the fields with the votes. The oracle is the votes that were written."""

import json
import zipfile

import pytest

import votecast as vc
from tests.readers.samples import saved, scores


@pytest.mark.parametrize("zipped", [False, True])
def test_inspect_without_a_header(tmp_path, zipped):
    samples = [
        {
            "id": 1,
            "epoch": epoch,
            "target": "A",
            "scores": {"one": {"answer": one, "value": "I"}, "two": {"answer": two, "value": "C"}},
        }
        for epoch, (one, two) in enumerate(["BA", "BA", "AB"], 1)
    ]
    path = saved(tmp_path, json.dumps({"samples": samples}), "log.eval" if zipped else "log.json")
    if zipped:
        with zipfile.ZipFile(path, "w") as archive:
            for sample in samples:
                archive.writestr(f"samples/1_epoch_{sample['epoch']}.json", json.dumps(sample))
    assert scores(vc.read(path)) == {"1": (1, 3)}
    assert scores(vc.read(path, scorer="two")) == {"1": (2, 3)}
    assert "did not finish" not in " ".join(vc.read(path).notes)


def test_label_studio_results_without_a_controls_name(tmp_path):
    annotations = [
        {"completed_by": worker, "result": [{"value": {"choices": [label]}}]}
        for worker, label in enumerate("aab", 1)
    ]
    path = saved(tmp_path, json.dumps([{"id": 1, "annotations": annotations}]), "tasks.json")
    assert scores(vc.read(path, truth_file={1: "a"})) == {"1": (2, 3)}


def test_label_studio_csv_without_annotation_ids(tmp_path):
    rows = "id,annotator,mood,text,lead_time\n1,1,up,hi,3\n1,2,down,hi,4\n2,1,up,yo,5\n2,2,up,yo,6"
    votes = vc.read(saved(tmp_path, rows), truth_file={1: "up", 2: "up"})
    assert scores(votes) == {"1": (1, 2), "2": (2, 2)}
