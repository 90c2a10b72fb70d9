"""`mvmwm train`."""

import logging
import os
import shlex
import sys
from collections.abc import Sequence
from contextlib import nullcontext

from mvmwm_core.errors import ConfigError
from mvmwm_core.settings import unflatten, write_yaml
from sim_training.cli.train_flags import parse_train
from sim_training.settings.checks import used_settings
from sim_training.storage.record import Record, is_run


def main(arguments: Sequence[str]) -> int:
    options, config, typed, start = parse_train(arguments)
    is_main, ranks = os.environ.get("RANK", "0") == "0", int(os.environ.get("WORLD_SIZE", 1))
    logging.basicConfig(format="%(message)s")
    logging.getLogger("sim_training").setLevel(logging.INFO if is_main else logging.ERROR)
    out, command = options.out, shlex.join(["mvmwm", "train", *arguments])
    stored = Record.read(out) if out and is_run(out) else None
    if options.print_config:
        if stored:
            stored.require_same(Record.new(config, command, typed), out)
        settings = used_settings(stored.config if stored else config)
        choices_first = sorted(settings.items(), key=lambda item: "." in item[0])
        write_yaml(unflatten(dict(choices_first)), sys.stdout)
        return 0
    if out is None:
        raise ConfigError("name the run's folder with --out")

    # These import PyTorch and the simulator, which `--help` need not wait for.
    from sim_training.loop.launch import choose_hardware, launch
    from sim_training.loop.preflight import preflight
    from sim_training.storage.run import claim

    if is_main:
        record = Record.new(config, command, typed)
        preflight(stored or record, start, ranks, is_new=not stored)
    hardware = choose_hardware(options.device, options.precision, options.compile)
    with claim(out, record) if is_main else nullcontext():
        launch(out, start, hardware, options.checkpoint_seconds)
    return 0
