"""Every built-in world class, for finding one by its name."""

from gridrl.worlds.classic_control.cartpole import CartPole
from gridrl.worlds.classic_control.mountain_car import MountainCar
from gridrl.worlds.classic_control.pendulum import Pendulum
from gridrl.worlds.finite.bandit import Bandit
from gridrl.worlds.finite.blackjack import Blackjack
from gridrl.worlds.finite.deep_sea import DeepSea
from gridrl.worlds.finite.graph import Graph, Rooms
from gridrl.worlds.finite.river_swim import RiverSwim
from gridrl.worlds.finite.toy_text import CliffWalking, FrozenLake, Taxi
from gridrl.worlds.finite.world import FiniteWorld
from gridrl.worlds.grid.truck import DeliveryTruck
from gridrl.worlds.grid.warehouse import Warehouse
from gridrl.worlds.outside import OutsideWorld
from gridrl.worlds.world import World

CLASSES: tuple[type[World], ...] = (
    *(Warehouse, DeliveryTruck, Graph, Rooms, FiniteWorld, Bandit, DeepSea, RiverSwim),
    *(Taxi, FrozenLake, CliffWalking, Blackjack, CartPole, MountainCar, Pendulum),
    OutsideWorld,
)
