import os
import subprocess
import sys

import gymnasium as gym
import numpy as np
import pytest
from PIL import ImageColor

import gridrl
from gridrl.drawing import palette
from gridrl.view.frames.screen import MOST_TILES, Screen
from gridrl.worlds.catalogue import ENTRIES

DISPLAY_SETTINGS = ("DISPLAY", "WAYLAND_DISPLAY", "SDL_VIDEODRIVER", "XDG_RUNTIME_DIR")


def frame(world, state, mode="rgb_array", action=np.nan):
    return Screen([world], mode).render(np.array([state]), np.array([action]))[0]


def centre_of(picture, colour):
    """As shares of the height and the width."""
    pixels = np.argwhere((picture == ImageColor.getrgb(colour)).all(axis=2))
    return (pixels.min(axis=0) + pixels.max(axis=0) + 1) / 2 / picture.shape[:2]


def ring(states):
    return gridrl.FiniteWorld.from_function(states, 1, lambda state, _: ((state + 1) % states, 0, False), 0)


@pytest.fixture
def pygame(monkeypatch):
    from gridrl.drawing.window import pygame

    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    yield pygame
    pygame.display.quit()


@pytest.mark.filterwarnings("ignore:.*CartPole-v0 is out of date")
@pytest.mark.parametrize("name", [name for name, entry in ENTRIES.items() if entry.ported and "Blackjack" not in name])
def test_a_ports_frames_are_gymnasiums(name, pygame):
    for mode in set(gym.make(name).metadata["render_modes"]) - {"human"}:
        ours, theirs = (gym.make(each, render_mode=mode).unwrapped for each in (f"gridrl/{name}", name))
        field = "s" if hasattr(theirs, "P") else "state"
        theirs.action_space.seed(0)
        for step in range(14):
            action = theirs.action_space.sample()
            for env in (ours, theirs):
                env.step(action) if step % 7 else env.reset(seed=step)
            setattr(ours, field, getattr(theirs, field))
            assert np.array_equal(ours.render(), theirs.render())


@pytest.mark.parametrize("shape", [(1, 2), (7, 11), (33, 45), (201, 333), (1, 3001), (1100, 3)])
@pytest.mark.parametrize("kind", [gridrl.Warehouse, gridrl.DeliveryTruck])
def test_a_grids_frames_are_even_and_bounded_and_show_the_vehicle_and_goal(kind, shape):
    goal, cell = (shape[0] - 1, shape[1] - 1), (shape[0] // 3, shape[1] // 3)
    world = kind(gridrl.Layout(np.zeros(shape)), goal=goal)
    picture = frame(world, world.layout.state(cell), action=1)
    assert picture.dtype == np.uint8
    assert all(side % 2 == 0 and side <= 1024 for side in picture.shape[:2])
    along = int(np.argmax(shape))
    for colour, place in ((palette.AGENT, cell), (palette.GOAL, goal)):
        expected = (place[along] + 0.5) / shape[along]
        assert centre_of(picture, colour)[along] == pytest.approx(expected, abs=max(0.4 / shape[along], 0.02))


def test_a_grid_as_text():
    assert frame(gridrl.DeliveryTruck(gridrl.parse_map("S>.\n#.G")), 2, "ansi") == "S>@\n#.G\n"


def test_the_text_of_a_huge_map_follows_the_vehicle():
    world = gridrl.Warehouse(gridrl.Layout(np.zeros((200, 300))), (199, 299))
    lines = frame(world, world.layout.state((199, 298)), "ansi").splitlines()
    assert (len(lines), lines[-1]) == (64, "." * 126 + "@G")


def test_a_world_whose_states_are_pairs_is_drawn_as_a_grid():
    ends = {(-1, 2): 5, (0, 2): -5}
    cells = [(-1, 0), (-1, 1), (0, 1), *ends]
    world = gridrl.FiniteWorld.from_function(cells, cells, lambda _, to: (to, ends.get(to, 0), to in ends), (-1, 0))
    assert frame(world, 1, "ansi") == "S@G\n#.X\n"
    np.testing.assert_allclose(centre_of(frame(world, 1), palette.AGENT), [1 / 4, 1 / 2], atol=0.02)


def test_pairs_that_are_no_cells_are_not_drawn_as_a_grid():
    def sell(state, order):
        stock, day = state
        return ((stock + 2 * order) % 4, (day + 1) % 3), stock, False

    world = gridrl.FiniteWorld.from_function([(stock, day) for stock in range(4) for day in range(3)], 2, sell, (0, 0))
    assert frame(world, 0, "ansi").startswith("@ (0, 0) -> (0, 1), (2, 1)\n")


def test_a_graph_as_text_keeps_control_characters_out():
    world = gridrl.Graph({"a": ["\x1b[2J"], "\x1b[2J": ["a", "out"], "out": []}, "out")
    assert frame(world, 0, "ansi") == "@ a -> \\x1b[2J\n  \\x1b[2J -> a, out\n  out (goal)\n"


@pytest.mark.parametrize("states", [1, 6, 32, 33])
def test_every_state_of_any_finite_world_has_its_own_place(states):
    pictures = Screen([ring(states)], "rgb_array").render(np.arange(states), np.full(states, np.nan))
    assert len({tuple(centre_of(picture, palette.AGENT)) for picture in pictures}) == states


def test_a_batch_gives_a_frame_of_each_environments_own_world():
    layouts = [gridrl.parse_map(text) for text in ("S.G", "G.S")]
    envs = gym.make_vec("gridrl/DeliveryTruck-v0", 3, layouts=layouts, render_mode="ansi")
    with pytest.raises(gym.error.ResetNeeded):
        envs.render()
    envs.reset(seed=0)
    envs.step([1, 3, 0])
    assert envs.render() == ("S@G\n", "G@S\n", "@.G\n")


def test_rendering_without_a_mode_warns():
    with pytest.warns(UserWarning, match="render_mode"):
        assert gridrl.Env(gridrl.Rooms()).render() is None


def test_the_window_shows_each_step_and_survives_other_drawing(pygame):
    env = gym.make("gridrl/CartPole-v1", render_mode="human")
    env.reset(seed=0)
    env.step(1)
    expected = frame(gridrl.CartPole(), env.unwrapped.state)
    assert np.array_equal(pygame.surfarray.array3d(pygame.display.get_surface()).swapaxes(0, 1), expected)
    assert env.render() is None
    env.close()
    assert pygame.display.get_surface() is None


def test_the_window_tiles_a_large_batch_and_stays_shut_once_closed(pygame):
    envs = gym.make_vec("gridrl/CartPole-v1", 100 * MOST_TILES, render_mode="human")
    envs.reset(seed=0)
    assert pygame.display.get_surface().get_height() == 900
    pygame.event.post(pygame.event.Event(pygame.QUIT))
    for _ in range(2):
        envs.step(envs.action_space.sample())
    assert pygame.display.get_surface() is None


@pytest.mark.skipif(sys.platform != "linux", reason="other systems don't name their display in a variable")
def test_a_window_with_no_display_is_an_error(pygame, monkeypatch):
    for name in DISPLAY_SETTINGS:
        monkeypatch.delenv(name, raising=False)
    with pytest.raises(gridrl.UnavailableError, match=r"no display.*neither DISPLAY nor WAYLAND_DISPLAY"):
        gym.make("gridrl/Warehouse-v0", render_mode="human")
    monkeypatch.setenv("SDL_VIDEODRIVER", "unheard-of")
    with pytest.raises(gridrl.UnavailableError, match="unheard-of"):
        gym.make_vec("gridrl/Warehouse-v0", 2, render_mode="human")


def test_drawing_is_imported_late_and_prints_nothing():
    script = """
import sys, gymnasium, gridrl
env = gymnasium.make("gridrl/CliffWalking-v1", render_mode="rgb_array")
env.reset()
env.step(0)
assert not {"pygame", "matplotlib", "gridrl.view.frames.screen"} & set(sys.modules)
assert env.render().ndim == 3
"""
    headless = {name: value for name, value in os.environ.items() if name not in DISPLAY_SETTINGS}
    done = subprocess.run([sys.executable, "-c", script], env=headless, capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
