import numpy as np
import pytest

from mvmwm_core.policy.action import Action
from mvmwm_core.policy.bundle import Bundle
from mvmwm_core.policy.policy import Policy
from mvmwm_ros import runner
from mvmwm_ros.safety.protocol import Report
from mvmwm_ros.vision.feed import Arrival

SENT, MADE = np.array([0.0, 0.0, -0.03]), np.array([0.0, 0.001, -0.02])


@pytest.mark.parametrize(("trained", "told"), [(None, SENT), ("measured", MADE)])
def test_a_policy_is_told_the_kind_of_previous_action_that_it_trained_on(
    trained, told, monkeypatch
):
    if trained:  # The shipped policies trained on their commands.
        monkeypatch.setattr(runner, "trained_previous_action", lambda _: trained)
    bundle, heard = Bundle.load("pick_cup"), []
    policy = Policy(bundle)
    step = policy.step
    policy.step = lambda frames, executed: heard.append(executed) or step(frames, executed)
    node = runner.PolicyRunner(bundle, policy, lambda _: None, lambda: 0.0)
    node.watch(["/camera"], runner.RunnerSettings())
    arrival = Arrival(bundle.references()[0], None, (), None, 1.0)
    node.on_frame("camera", arrival)
    node.on_report(Report("job", 0, np.zeros(3), 0.08, SENT, Action(MADE, True)))
    node.on_frame("camera", arrival)
    assert heard[0].translation == pytest.approx(told)
