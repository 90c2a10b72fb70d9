#!/bin/bash
# One run on 2 machines with 4 GPUs each. Submit it from the checkout; the same job again resumes.
# Slurm requeues it after a preemption or a lost node, but not at the time limit.
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --gpus-per-node=4
#SBATCH --cpus-per-task=32
#SBATCH --time=04:00:00
#SBATCH --requeue
#SBATCH --open-mode=append

set -e
source .venv/bin/activate
first=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | head -n 1)
# Some releases of srun, such as 22.05, don't inherit --cpus-per-task.
srun --cpus-per-task "$SLURM_CPUS_PER_TASK" --kill-on-bad-exit=1 \
  torchrun --nnodes "$SLURM_JOB_NUM_NODES" --nproc-per-node gpu \
  --rdzv-backend c10d --rdzv-endpoint "$first:29500" --rdzv-id "$SLURM_JOB_ID" \
  sim_training/train.py --task pick_cup --preset gpu --out runs/cup
