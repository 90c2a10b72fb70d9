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
from mvmwm_core.errors import MvmwmError
from mvmwm_core.policy.bundle import Bundle
from mvmwm_core.policy.manifest import drivable
from mvmwm_core.scores import describe, score
from mvmwm_ros.graph import SIM_NAMESPACE, Options, nodes
from mvmwm_ros.processes import run_until_one_ends
from sim_training.envs.seeds import Seed
from sim_training.envs.setups import level_for
from sim_training.envs.views import ViewLevel
from sim_training.envs.worlds import load_world


@dataclass(frozen=True)
class Demo:
    """Run the ROS 2 graph with a simulated Franka, and score its episodes."""

    policy: str = "pick_cup"
    """A shipped policy's name, or a bundle's folder."""
    views: ViewLevel | None = None
    """By default the scene file's own ranges, or else medium. For a front camera, as trained."""
    scene: str = "plain"
    """plain, random, held_out, or a scene file."""
    camera_topic: str = ""
    """Show the policy this topic instead of the simulated camera."""
    episodes: Annotated[int, Meta(ge=1, le=10**6)] = 3
    seed: Seed = 0
    json: bool = False
    """Print one JSON object and nothing else."""
    video: str = "demo.mp4"
    """For the first few episodes; '' writes none."""
    arm: Literal["direct", "moveit"] = "direct"
    time_scale: Annotated[float, Meta(gt=0, le=10)] = 3.0
    """Simulated seconds a second. With MoveIt, which keeps its own time, it is always 1."""


def main(arguments: Sequence[str]) -> int:
    demo = parse(Demo, "demo", arguments)
    # One clear error here, not one from each node.
    manifest, world = drivable(Bundle.load(demo.policy).manifest), load_world(demo.scene)
    views = demo.views or level_for(manifest, world)
    for module in ("rclpy", "mujoco", "gymnasium"):
        if find_spec(module) is None:
            raise ModuleNotFoundError(name=module)
    options = Options(
        policy=demo.policy,
        views=views,
        scene=demo.scene,
        camera_topic=demo.camera_topic,
        episodes=demo.episodes,
        seed=demo.seed,
        video=demo.video,
        arm=demo.arm,
        time_scale=demo.time_scale if demo.arm == "direct" else 1.0,
        namespace=f"{SIM_NAMESPACE}_{os.getpid()}",
    )
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "result.json")
        name, status = run_until_one_ends(nodes(options, str(path)))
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
