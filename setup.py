"""One ament_python package that pip installs too. colcon reads its metadata here."""

from glob import glob
from pathlib import Path

from setuptools import find_packages, setup

NAME = "mvmwm_ros"
SIMULATOR = ["mujoco>=3.3.3", "gymnasium>=1.1"]
# Community-built wheels of ROS 2 Jazzy. Never install them beside a real ROS installation.
ROS_WHEELS = ["ros-rclpy[fastrtps]==7.1.6", "ros-common-interfaces==5.3.6"]
TRAIN = [
    *SIMULATOR,
    "torch>=2.7",
    "onnx>=1.18",
    "onnx-ir>=0.1.12",
    "onnxscript>=0.5.6",
    "safetensors>=0.5",
    "tensorboard>=2.18",
    "filelock>=3.13",
    "matplotlib>=3.8",
]
FROZEN = ["transformers>=4.56"]
DMC, ATARI = ["dm_control>=1.0.30"], ["ale-py>=0.11"]
TOOLS = [
    "colcon-bash",
    "colcon-recursive-crawl",
    "colcon-ros",
    "hypothesis",
    "import-linter",
    "mypy",
    "pytest",
    "pytest-timeout",
    "pyrealsense2",
    "ruff",
    "types-tqdm",
]

setup(
    name=NAME,
    version="0.3.0",
    description="Multi-View Masked World Models: train in simulation, run through ROS 2",
    long_description=Path(__file__).with_name("README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    license="Apache-2.0",
    python_requires=">=3.11",
    packages=find_packages(include=["mvmwm_core*", "mvmwm_ros*", "sim_training*"]),
    package_data={
        "mvmwm_core": ["py.typed"],
        "mvmwm_core.policy": ["bundles/*/*"],
        "mvmwm_ros": ["*.xml"],
        "mvmwm_ros.backends": ["*.yaml"],
        "sim_training.envs.mujoco": ["*.xml"],
        "sim_training.settings": ["presets/*.yaml", "presets/*/*.yaml"],
    },
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{NAME}"]),
        (f"share/{NAME}", ["package.xml"]),
        (f"share/{NAME}/launch", glob("launch/*.launch.py")),
        (f"share/{NAME}/config", glob("config/*.yaml")),
    ],
    install_requires=[
        "msgspec>=0.19",
        "numpy>=1.26",
        "onnxruntime>=1.20",
        "opencv-python-headless>=4.11",
        "pillow>=10",
        "rosbags>=0.10.11",
        "ruamel.yaml>=0.18",
        "scipy>=1.11",
        "tqdm>=4.66",
        "tyro>=1.0",
    ],
    extras_require={
        "demo": SIMULATOR + ROS_WHEELS + ["pyyaml"],
        "sim": SIMULATOR,
        "train": TRAIN,
        "frozen": TRAIN + FROZEN,
        "dmc": SIMULATOR + DMC,
        "atari": SIMULATOR + ATARI,
        "gpu": ["onnxruntime-gpu>=1.20"],
        "realsense": ["pyrealsense2>=2.55"],
        "dev": TRAIN + FROZEN + DMC + ATARI + ROS_WHEELS + ["pyyaml"] + TOOLS,
    },
    entry_points={
        "console_scripts": [
            "mvmwm = mvmwm_core.cli:main",
            "mvmwm_node = mvmwm_ros.nodes.__main__:main",
        ],
        "mvmwm.benchmarks": [
            "policy = mvmwm_core.benchmarks:policy",
            "simulator = sim_training.benchmarks.simulator:measure",
            "learning = sim_training.benchmarks.learning:measure",
            "training = sim_training.benchmarks.training:measure",
            "games = sim_training.benchmarks.learning:measure_games",
            "gpu = sim_training.benchmarks.gpu:measure",
            "gpu_learning = sim_training.benchmarks.learning:measure_gpu",
            "gpu_training = sim_training.benchmarks.training:measure_gpu",
            "scale = sim_training.benchmarks.scale:measure",
            "decoding = mvmwm_ros.benchmarks.decoding:measure",
            "ros = mvmwm_ros.benchmarks.latency:measure",
            "commands = mvmwm_ros.benchmarks.commands:measure",
            "soak = mvmwm_ros.benchmarks.soak:measure",
        ],
        "mvmwm.commands": [
            "bench = mvmwm_core.commands:bench",
            "train = sim_training.commands:train",
            "export = sim_training.commands:export",
            "eval = sim_training.commands:evaluate",
            "scene = sim_training.commands:scene",
            "expert = sim_training.commands:expert",
            "compare = sim_training.commands:compare",
            "reproduce = sim_training.commands:reproduce",
            "demo = mvmwm_ros.commands:demo",
            "doctor = mvmwm_ros.commands:doctor",
            "robot = mvmwm_ros.commands:robot",
            "align = mvmwm_ros.commands:align",
            "trial = mvmwm_ros.commands:trial",
            "replay = mvmwm_ros.commands:replay",
        ],
    },
)
