import numpy as np
import pandas as pd
import pytest

from modelsys.analyses.base import Run
from modelsys.analyses.ibl.behaviour import Behaviour
from modelsys.registry.component import Invalid
from modelsys.registry.models.ibl_players import RecordedTrials
from modelsys.registry.tasks.ibl.recordings import read_trials
from modelsys.registry.tasks.ibl.task import IBL

TRIALS = """\
session,contrastLeft,contrastRight,choice,feedbackType,probabilityLeft,stimOn_times,response_times
mon,0.25,,1,1,0.5,,1.5
mon,,0,-1,1,0.2,2.0,2.5
mon,0,,-1,-1,0.2,4.0,5.25
tue,,1,0,-1,0.8,1.0,61.0
"""


def written(tmp_path, text):
    (tmp_path / "trials.csv").write_text(text)
    return tmp_path / "trials.csv"


def test_the_wheels_sign_becomes_the_side_reported(tmp_path):
    expected = {"session": [0, 0, 0, 1], "block": [0, 1, 1, -1], "side": [-1, 1, -1, 1]}
    expected |= {
        "contrast": [0.25, 0, 0, 1],
        "choice": [-1, 1, 1, 0],
        "reaction_time": [np.nan, 0.5, 1.25, 60],
    }
    pd.testing.assert_frame_equal(read_trials(written(tmp_path, TRIALS)), pd.DataFrame(expected))


def test_parquet_with_the_required_columns_alone(tmp_path):
    file = written(tmp_path, TRIALS)
    pd.read_csv(file).iloc[:, 1:6].to_parquet(tmp_path / "trials.pqt")
    expected = read_trials(file).drop(columns="reaction_time").assign(session=0)
    pd.testing.assert_frame_equal(read_trials(tmp_path / "trials.pqt"), expected)


@pytest.mark.parametrize("name", ["eid", "session"])
def test_sessions_are_marked_by_a_column_or_by_the_index(tmp_path, name):
    file = written(tmp_path, TRIALS.replace("session", name))
    pd.read_csv(file).set_index(name).to_parquet(tmp_path / "trials.pqt")
    for each in (file, tmp_path / "trials.pqt"):
        assert read_trials(each)["session"].tolist() == [0, 0, 0, 1]
    assert read_trials(written(tmp_path, TRIALS.replace("session", "day")), ("day",))["session"].max() == 1


def test_single_biased_trials_are_no_blocks_and_still_give_a_choice_curve(tmp_path):
    rows = [",1,-1,1,0.5", ",0,-1,1,0.3", "0,,-1,-1,0.5", ",0,1,-1,0.9", "1,,1,1,0.5", "0,,-1,-1,0.5"]
    file = written(
        tmp_path, "\n".join(["contrastLeft,contrastRight,choice,feedbackType,probabilityLeft", *rows])
    )
    with pytest.warns(UserWarning, match="probabilityLeft"):
        found = Behaviour()(Run(task=IBL(), model=read_trials(file)))
    assert found["prior_gap"].isnull() and found["unbiased_chose_right"].values.tolist() == [0, 0.75, 1]


def test_a_recording_stands_where_a_network_would(tmp_path):
    mouse = RecordedTrials(file=written(tmp_path, TRIALS)).create(IBL())
    found = Behaviour()(Run(task=IBL(), model=mouse))
    assert (found["accuracy"], found["timeouts"], found["prior_gap"]) == (0.5, 0.25, 1)
    assert found["reaction_time"].sel(trial_type="discordant", contrast=0) == 1.25
    assert found["shortfall"].isnull() and found["steps_per_trial"].isnull()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            "probabilityLeft",
            "probability_left",
            "no column 'probabilityLeft'. Did you mean 'probability_left'",
        ),
        ("mon,,0,", "mon,0,0,", "row 3, column 'contrastLeft'.*one contrast and one blank"),
        ("mon,,0,-1", "mon,,0,2", "row 3, column 'choice': '2' is not -1"),
        ("mon,,0,-1", "mon,,0,right", "row 3, column 'choice': 'right' is not a finite number"),
        ("tue,,1,", "tue,,-1,", "row 5, column 'contrastRight': '-1' is negative"),
        ("0.8", "80", "row 5, column 'probabilityLeft': '80' is not a probability"),
        ("tue", "", "row 5, column 'session'"),
    ],
)
def test_faults_are_named_before_any_work(tmp_path, old, new, message):
    with pytest.raises(Invalid, match=message):
        RecordedTrials(file=written(tmp_path, TRIALS.replace(old, new))).check(IBL())


def test_choices_of_the_opposite_sign_are_refused(tmp_path):
    table = pd.read_csv(written(tmp_path, TRIALS))
    with pytest.raises(Invalid, match="contradicts feedbackType"):
        read_trials(written(tmp_path, table.assign(choice=-table["choice"]).to_csv(index=False)))
