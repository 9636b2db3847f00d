"""PPO learns MiniGrid's DoorKey-5x5, and is scored beside the best return of the same episodes. Needs the sb3 extra."""

import argparse
import time

import numpy as np
import torch
from stable_baselines3 import PPO

import gridrl
from gridrl.envs.sb3 import SB3VecEnv

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--steps", type=int, default=600_000, help="environment steps to train for")
parser.add_argument("--seed", type=int, default=0)
options = parser.parse_args()
torch.set_num_threads(1)  # more only slow so small a network

world = gridrl.MiniGrid("DoorKey-5x5", observation="image")
codes = {"normalize_images": False}  # the image holds small codes, and not colours from 0 to 255
settings = {"n_steps": 64, "batch_size": 512, "n_epochs": 4, "learning_rate": 0.001, "ent_coef": 0.01}
model = PPO("MlpPolicy", SB3VecEnv(world, num_envs=64), policy_kwargs=codes, seed=options.seed, **settings)
began = time.process_time()
model.learn(options.steps)
seconds = time.process_time() - began

# One episode in each environment. Counting the first to finish would favour the short ones.
seeds = list(range(10_000, 10_200))
envs = gridrl.VectorEnv(world, len(seeds))
images, _ = envs.reset(seed=seeds)
returns, playing = np.zeros(len(seeds)), np.ones(len(seeds), bool)
while playing.any():
    images, rewards, terminated, truncated, _ = envs.step(model.predict(images)[0])
    returns += playing * rewards
    playing &= ~(terminated | truncated)

best = np.mean([world.best_return(seed) for seed in seeds])
print(f"Return {returns.mean():.3f}, of a best possible {best:.3f}: the gap is {best - returns.mean():.3f}")
print(f"{model.num_timesteps:,} steps took {seconds:.0f} s of processor time")
