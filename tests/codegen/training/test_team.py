import threading

import numpy as np
import pytest

from codegen.training.team import Team


def test_members_work_at_the_same_time_and_answer_in_order():
    meeting = threading.Barrier(3, timeout=10)

    def job(member):
        meeting.wait()
        return member

    with Team(4) as team:
        assert team.run(job, 3) == [0, 1, 2]


@pytest.mark.parametrize("failing", [0, 1])
def test_a_failure_reaches_the_caller_and_leaves_no_thread(failing):
    before = threading.active_count()
    with pytest.raises(ZeroDivisionError), Team(2) as team:
        team.run(lambda member: 1 / (member - failing), 2)
    assert threading.active_count() == before


def test_helpers_treat_overflow_as_the_caller_does():
    with np.errstate(over="ignore"), Team(2) as team:
        assert team.run(lambda member: np.geterr()["over"], 2) == ["ignore", "ignore"]
