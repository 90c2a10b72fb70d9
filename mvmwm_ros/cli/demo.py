"""`mvmwm demo`."""

import json
import os
import tempfile
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta

from mvmwm_core.arguments import parse
from mvmwm_core.errors import ConfigError, MvmwmError
from mvmwm_core.files import check_output
from mvmwm_core.policy.bundle import Bundle
from mvmwm_core.policy.manifest import drivable
from mvmwm_core.scores import describe, score
from mvmwm_core.video import VIDEO_ENDING
from mvmwm_ros.graph import SIM_NAMESPACE, Options, nodes
from mvmwm_ros.processes import check_parameters, claim, run_until_one_ends
from sim_training.envs.randomisation import load_randomisation
from sim_training.envs.seeds import Seed
from sim_training.envs.setups import level_for
from sim_training.envs.views import ViewLevel

_WAITING = """\
The simulated robot waits until you press Ctrl-C. In another terminal, try
  mvmwm doctor --move --namespace {0}
  mvmwm robot start --namespace {0}"""


@dataclass(frozen=True)
class Demo:
    """Run the ROS 2 graph with a simulated Franka, and score its episodes, or let it wait."""

    policy: str = "pick_cup"
    """A shipped policy's name, or a bundle's folder."""
    views: ViewLevel | None = None
    """By default the scene file's own ranges, or else medium. For a front camera, as trained."""
    scene: str = "plain"
    """plain, random, held_out, or a scene file."""
    camera_topic: str = ""
    """Show the policy this topic instead of the simulated camera."""
    episodes: Annotated[int, Meta(ge=0, le=10**6)] = 3
    """With 0, the robot waits under /sim until Ctrl-C, as a real one does: see `mvmwm robot`."""
    seed: Seed = 0
    json: bool = False
    """Print one JSON object and nothing else."""
    video: str = "demo.mp4"
    """For the first few episodes; '' writes none."""
    arm: Literal["direct", "moveit"] = "direct"
    time_scale: Annotated[float, Meta(gt=0, le=10)] | None = None
    """Simulated seconds a second: 3, or 1 for a waiting robot. With MoveIt, always 1."""
    site: str = ""
    """A site file, as a real robot has."""
    params: str = ""
    """A ROS parameter file, such as a copy of config/thresholds.yaml."""
    namespace: str = ""
    """By default /sim for a waiting robot, and otherwise one of this run's own."""


def main(arguments: Sequence[str]) -> int:
    demo = parse(Demo, "demo", arguments)
    if not demo.episodes and (demo.json or demo.video not in ("", Demo.video)):
        raise ConfigError("--episodes 0 runs no episodes, so it takes neither --json nor --video")
    # One clear error here, not one from each node.
    if demo.episodes and demo.video:
        check_output(Path(demo.video), VIDEO_ENDING)
    manifest, world = drivable(Bundle.load(demo.policy).manifest), load_randomisation(demo.scene)
    views = demo.views or level_for(manifest, world)
    for module in ("rclpy", "mujoco", "gymnasium"):
        if find_spec(module) is None:
            raise ModuleNotFoundError(name=module)
    time_scale = demo.time_scale or (3.0 if demo.episodes else 1.0)
    own_namespace = f"{SIM_NAMESPACE}_{os.getpid()}" if demo.episodes else SIM_NAMESPACE
    options = Options(
        policy=demo.policy,
        views=views,
        scene=demo.scene,
        camera_topic=demo.camera_topic,
        episodes=demo.episodes,
        seed=demo.seed,
        video=demo.video,
        arm=demo.arm,
        time_scale=time_scale if demo.arm == "direct" else 1.0,
        site=demo.site,
        params=demo.params,
        namespace=demo.namespace or own_namespace,
    )
    claim(options.root)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "result.json")
        specs = nodes(options, str(path), typed=["policy", "episodes", "seed", "scene"])
        if demo.params:
            check_parameters(specs[0])
        if not demo.episodes:
            print(_WAITING.format(options.root), flush=True)
        name, status = run_until_one_ends(specs)
        if not path.exists():
            raise MvmwmError(f"the demo did not finish: the {name} node ended with status {status}")
        result = json.loads(path.read_text())
    if demo.json:
        extra = {"views": views, "scene": demo.scene, "endings": Counter(result["reasons"])}
        print(json.dumps(score(result["successes"], demo.episodes) | extra))
    else:
        print(describe(result["successes"], demo.episodes))
        if demo.video:
            print(f"video: {demo.video}")
    return 0
