PYTHON ?= python3
BIN := .venv/bin

# .venv has its own ROS, from wheels; a sourced ROS installation must not mix with it.
unexport PYTHONPATH AMENT_PREFIX_PATH
ifdef ROS_DISTRO
unexport LD_LIBRARY_PATH ROS_DISTRO RMW_IMPLEMENTATION
endif
export ROS_AUTOMATIC_DISCOVERY_RANGE := LOCALHOST

.PHONY: demo policy test test-ros test-training test-rest test-long lint format

demo: .venv/.demo
	$(BIN)/mvmwm demo

# The shipped policy, in runs/pick_cup/policy. The same command again resumes.
TRAIN := OMP_NUM_THREADS=1 $(BIN)/torchrun --nproc-per-node 2 sim_training/train.py
policy: .venv/.dev
	$(TRAIN) --preset robust --scene config/pick_cup/one_arm.yaml --out runs/one_arm
	$(TRAIN) --config config/pick_cup/any_arm.yaml --init-from runs/one_arm --out runs/pick_cup

# Side by side: the ROS tests mostly wait.
test: .venv/.dev
	OMP_NUM_THREADS=1 $(MAKE) --jobs 2 --output-sync --keep-going test-ros test-training test-rest lint

# These start nodes, and so take the longest.
LIVE := $(wildcard $(patsubst %,test/ros/test_%.py,demo launch live_* moveit operator_commands remote))
test-ros: .venv/.dev
	$(BIN)/pytest $(LIVE)

test-rest: .venv/.dev
	$(BIN)/pytest test/ros $(addprefix --ignore=,$(LIVE)) test/test_install.py test/test_manual.py

test-training: .venv/.dev
	$(BIN)/pytest test/core test/sim test/stored

# Every method through the whole command, a fault at each kind of write, and Ctrl-C in each command.
test-long: .venv/.dev
	OMP_NUM_THREADS=1 $(BIN)/pytest -m long

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: .venv/.dev
	$(BIN)/ruff check --fix .
	$(BIN)/ruff format .

$(BIN)/pip:
	$(PYTHON) -m venv .venv

# Installs the extra that the file is named after.
.venv/.demo .venv/.dev: .venv/.%: setup.py constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[$*]"
	touch $@
