"""Every built-in world class, for finding one by its name."""

from gridrl.worlds.cartpole import CartPole
from gridrl.worlds.finite import FiniteWorld
from gridrl.worlds.graph import Graph, Rooms
from gridrl.worlds.mountain_car import MountainCar
from gridrl.worlds.outside import OutsideWorld
from gridrl.worlds.pendulum import Pendulum
from gridrl.worlds.toy_text import CliffWalking, FrozenLake, Taxi
from gridrl.worlds.truck import DeliveryTruck
from gridrl.worlds.warehouse import Warehouse
from gridrl.worlds.world import World

CLASSES: tuple[type[World], ...] = (
    *(Warehouse, DeliveryTruck, Graph, Rooms, FiniteWorld),
    *(Taxi, FrozenLake, CliffWalking, CartPole, MountainCar, Pendulum),
    OutsideWorld,
)
