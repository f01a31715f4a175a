import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamproc.evaluation.files import Interval
from streamproc.evaluation.scores import Comparison
from support import SHOWINGS, cli

LABELS = (
    "source,query,start,end\na.mp4,acme,10,20\na.mp4,acme,60,70.5\na.mp4,globex,0,4\nb.mp4,,,\n"
)
SAID = [
    ("a.mp4", "acme", 12, 21, 0.9),
    ("b.mp4", "acme", 0, 2, 0.8),
    ("a.mp4", "acme", 60, 70.5, 0.7),
    ("a.mp4", "globex", 30, 33, 0.5),
]


def evaluate(folder, labels, said=SAID):
    keys = "source", "query", "start", "end", "score"
    events = [dict(zip(keys, row, strict=True), kind="disappeared") for row in said]
    (folder / "events.jsonl").write_text("".join(json.dumps(event) + "\n" for event in events))
    (folder / "labels.csv").write_text(labels, newline="")
    return cli("evaluate", "labels.csv", "events.jsonl", cwd=folder)


def test_figures_match_a_worked_example(tmp_path):
    result = json.loads(evaluate(tmp_path, LABELS).stdout)

    assert (result["labelled"], result["found"], result["false"]) == (3, 2, 2)
    assert (result["precision"], result["recall"]) == (0.5, 0.667)
    assert (result["seconds_over"], result["seconds_under"]) == (6, 6)
    assert result["queries"]["acme"]["average_precision"] == 0.833
    assert result["mean_average_precision"] == pytest.approx(0.833 / 2)
    assert result["suggested"] == {"threshold": pytest.approx(0.6), "found": 2, "false": 1}


def test_a_spreadsheets_export_gives_the_same_figures(tmp_path):
    exported = (
        "\ufeffMatch report;;;;\r\nQuery; Source ;Start;End;Note\r\n"
        'acme;a.mp4;0:10;0:00:20;"near; left"\r\n;;;;\r\nacme;a.mp4;1:00;70,5;\r\n'
        "globex;a.mp4;0;4;\r\n;b.mp4;;;\r\n"
    )

    assert evaluate(tmp_path, exported).stdout == evaluate(tmp_path, LABELS).stdout != ""


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ("file,brand,from,to\n", "no row names the columns"),
        ("source,query,start,end\na.mp4,acme,ten,20\n", "line 2: 'ten' is not a time"),
        ("source,query,start,end\na.mp4,acme,30,20\n", "line 2: it ends (20) before it starts"),
        ("source,query,start,end\na.mp4,acme,1,5,20\n", "line 2: it has more cells"),
        ("source,query,start,end\nvideos/a.mp4,acme,1,2\n", "name none of the run's sources"),
    ],
)
def test_wrong_labels_are_refused_with_the_cause(tmp_path, labels, message):
    result = evaluate(tmp_path, labels)

    assert result.returncode == 2 and message in result.stderr


def test_a_real_run_scores_full_marks_against_the_truth(tmp_path, media):
    rows = [f"match.mp4,{name},{showing.start},{showing.end}" for name, showing in SHOWINGS]
    (tmp_path / "labels.csv").write_text("\n".join(["source,query,start,end", *rows]))
    events = cli("watch", "match.mp4", "-q", "acme.png", "-q", "globex.png", cwd=media).stdout
    (tmp_path / "events.jsonl").write_text(events)

    result = json.loads(cli("evaluate", "labels.csv", "events.jsonl", cwd=tmp_path).stdout)

    assert (result["precision"], result["recall"], result["mean_average_precision"]) == (1, 1, 1)
    assert result["seconds_over"] + result["seconds_under"] < 0.2


INTERVALS = st.lists(
    st.builds(
        lambda start, length, score: Interval("a", "q", start, start + length, score),
        st.integers(0, 60),
        st.integers(0, 10),
        st.sampled_from([0.2, 0.5, 0.9]),
    ),
    max_size=6,
)


@given(INTERVALS, INTERVALS)
def test_the_curve_is_what_each_threshold_would_give(truth, said):
    for point in Comparison(truth, said, 0.3).curve():
        tally = Comparison(truth, [a for a in said if a.score >= point.score], 0.3).tally

        assert (tally.found, tally.false) == (point.found, point.false)


def test_names_match_in_either_unicode_form_and_a_misspelt_one_is_pointed_out(tmp_path):
    labels = "source,query,start,end\ncaf\u00e9.mp4,acme,1E+00,2\ncaf\u00e9.mp4,Acme,5,6\n"
    event = {"kind": "disappeared", "source": "cafe\u0301.mp4", "query": "acme"}
    (tmp_path / "l.csv").write_text(labels, "utf-8")
    (tmp_path / "e.jsonl").write_text(json.dumps(event | {"start": 1, "end": 2, "score": 1}))

    result = cli("evaluate", "l.csv", "e.jsonl", cwd=tmp_path)

    assert json.loads(result.stdout)["found"] == 1
    assert result.stderr.endswith("the run never names them: Acme\n")
