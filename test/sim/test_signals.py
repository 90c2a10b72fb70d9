import signal

import pytest

from mvmwm_core.cli import run
from sim_training.envs.signals import first_interrupt_put_off


@pytest.mark.parametrize(("presses", "finished"), [(1, [True]), (2, [])])
def test_one_ctrl_c_waits_for_the_simulators_to_start_but_a_second_does_not(presses, finished):
    usual, done = signal.getsignal(signal.SIGINT), []

    def start():
        with first_interrupt_put_off():
            for _ in range(presses):
                signal.raise_signal(signal.SIGINT)
            done.append(True)

    with pytest.raises(KeyboardInterrupt):
        start()
    assert (done, signal.getsignal(signal.SIGINT)) == (finished, usual)


def test_ctrl_c_within_nested_compiled_imports_is_no_error():
    def command(_):
        inner = ImportError("initialization failed")
        inner.__cause__ = KeyboardInterrupt()
        raise ImportError("initialization failed") from inner

    assert run(command, []) == 130
