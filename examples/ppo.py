"""Stable-Baselines3's PPO learns to balance gridrl's CartPole. Needs the sb3 extra."""

import torch
from stable_baselines3 import PPO
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import VecMonitor

from gridrl.envs.sb3 import SB3VecEnv

torch.set_num_threads(1)  # more only slow so small a network

envs = VecMonitor(SB3VecEnv("gridrl/CartPole-v1", num_envs=64))
model = PPO(
    "MlpPolicy", envs, n_steps=32, batch_size=512, n_epochs=8, learning_rate=0.002, gamma=0.98, gae_lambda=0.8, seed=0
)

exam = VecMonitor(SB3VecEnv("gridrl/CartPole-v1", num_envs=100))
exam.seed(1000)
before, _ = evaluate_policy(model, exam, n_eval_episodes=100, deterministic=False)
model.learn(50_000)
after, _ = evaluate_policy(model, exam, n_eval_episodes=100, deterministic=False)
print(f"Mean return of 100 episodes: {before:.0f} untrained, {after:.0f} after {model.num_timesteps:,} steps")
