"""Nothing that is drawn in a picture becomes floor by default, and nothing that isn't becomes wall."""

import numpy as np
import pytest
from PIL import Image, ImageChops, ImageDraw
from scipy import ndimage

from gridrl.errors import MapError
from gridrl.maps.layout import Layout
from gridrl.maps.read.load import load_map
from tests.maps.drawing import advice, following_advice, length, refusal_of

RACK, DOCK = (slice(3, 45), slice(37, 51)), (slice(45, 60), slice(70, 90))


def hall(rack, page="white", dock=None):
    """A walled hall with a rack that stands against its top wall, and the walls that this means."""
    pixels, walls = np.array(Image.new("RGB", (101, 70), "black")), np.ones((70, 101), bool)
    for area, colour in (((slice(3, -3), slice(3, -3)), page), (RACK, rack), (DOCK, dock or page)):
        pixels[area], walls[area] = Image.new("RGB", (1, 1), colour).getpixel((0, 0)), area == RACK
    return Image.fromarray(pixels), walls


def read(folder, image, name="plan.png", legend=None, **saving):
    image.save(folder / name, **saving)
    return load_map(folder / name, legend=legend)


def assert_nearly(layout, walls, pixels):
    """Only the edges of walls may have moved."""
    square = np.ones((2 * pixels + 1,) * 2)
    assert layout.walls[ndimage.binary_erosion(walls, square, border_value=1)].all()
    assert not layout.walls[~ndimage.binary_dilation(walls, square)].any()


@pytest.mark.parametrize("rack", ["orange", "yellow", "#4472C4", "#CDCDCD", "#F2F2F2", "#FFF2CC"])
def test_a_coloured_or_grey_rack_blocks(tmp_path, rack):
    image, walls = hall(rack)
    layout = read(tmp_path, image)
    assert np.array_equal(layout.walls, walls)
    assert not read(tmp_path, image, **advice(layout.hint)).walls[RACK].any()


def test_a_rack_one_pixel_wide_blocks(tmp_path):
    image = Image.new("RGB", (11, 5), "white")
    ImageDraw.Draw(image).line([5, 0, 5, 3], "orange")
    for legend in (None, "wall=orange"):
        assert length(read(tmp_path, image, legend=legend), (0, 0), (0, 10)) == 18


@pytest.mark.parametrize("quality", [50, 75, 95])
@pytest.mark.parametrize("rack", ["black", "orange", "#4472C4", "#C0C0C0"])
def test_jpeg_noise_is_harmless(tmp_path, rack, quality):
    image, walls = hall(rack)
    assert_nearly(read(tmp_path, image, "plan.jpg", quality=quality), walls, pixels=0 if rack == "black" else 2)


@pytest.mark.parametrize("method", [Image.Resampling.BOX, Image.Resampling.BILINEAR, Image.Resampling.LANCZOS])
@pytest.mark.parametrize("rack", ["black", "orange", "#D9D9D9"])
def test_smoothed_edges_are_harmless(tmp_path, rack, method):
    image, walls = hall(rack)
    layout = read(tmp_path, image.resize((303, 210), Image.Resampling.NEAREST).resize((131, 93), method))
    assert_nearly(layout, np.asarray(Image.fromarray(walls).resize((131, 93))), pixels=1)


def test_a_scans_paper_and_grain_are_floor(tmp_path):
    image, walls = hall("#222222", page="#ECEAE4")
    grainy = np.asarray(image) + np.random.default_rng(0).integers(-8, 9, (70, 101, 1))
    assert np.array_equal(read(tmp_path, Image.fromarray(grainy.clip(0, 255).astype(np.uint8))).walls, walls)


@pytest.mark.parametrize("name", ["plan.png", "plan.jpg"])
@pytest.mark.parametrize("colour", ["#D0D0D0", "yellow"])
def test_a_faint_thin_line_leaves_no_gap_at_the_walls(tmp_path, name, colour):
    image, _ = hall("black")
    ImageDraw.Draw(image).line([20, 3, 20, 66], colour)
    assert length(read(tmp_path, image, name, quality=90), (30, 10), (30, 30)) == np.inf


@pytest.mark.parametrize("name", ["plan.png", "plan.jpg"])
def test_several_colours_are_asked_about_together(tmp_path, name):
    image, walls = hall("orange", dock="#70AD47")
    image.save(tmp_path / name, quality=90)
    assert "the orange #" in refusal_of(tmp_path / name)
    assert "the green #" in refusal_of(tmp_path / name, legend="wall=orange")
    assert following_advice(tmp_path / name).walls[RACK].mean() > 0.95
    layout = load_map(tmp_path / name, legend="wall=orange,cost2=green")
    assert_nearly(layout, walls, pixels=2)
    assert (layout.costs[50, 80], layout.costs[20, 20]) == (2, 1)


def test_a_coloured_floor_is_guessed_to_be_floor(tmp_path):
    image, walls = hall("orange", page="#B4C6E7")
    image.save(tmp_path / "plan.png")
    assert np.array_equal(following_advice(tmp_path / "plan.png").walls, walls)


def test_a_patch_of_colour_marks_one_goal(tmp_path):
    assert read(tmp_path, hall("black", dock="red")[0], legend="goal=red").goals == ((52, 79),)


def test_a_smoothed_line_on_a_coloured_floor_is_not_a_shade_of_that_floor(tmp_path):
    image = hall("black", page="#B4C6E7")[0].resize((303, 210), Image.Resampling.NEAREST)
    ImageDraw.Draw(image).rectangle([61, 0, 64, 209], "black")
    layout = read(tmp_path, image.resize((101, 70), Image.Resampling.LANCZOS), legend="free=blue")
    assert length(layout, (30, 10), (30, 30)) == np.inf


@pytest.mark.parametrize("has_dock", [False, True])
def test_jpeg_noise_marks_no_starts(tmp_path, has_dock):
    image = Image.new("RGB", (600, 400), "white")
    for left in range(80, 520, 110):
        ImageDraw.Draw(image).rectangle([left, 60, left + 50, 330], "#4472C4", "black")
    ImageDraw.Draw(image).rectangle([20, 350, 50, 380], "#70AD47" if has_dock else "white")
    layout = read(tmp_path, image, "plan.jpg", "wall=blue,start=green,goal=yellow", quality=70)
    assert (len(layout.starts), layout.goals) == (has_dock, ())


def test_a_thin_line_of_a_colour_that_the_legend_names_has_that_role(tmp_path):
    image = hall("black")[0]
    ImageDraw.Draw(image).rectangle([20, 3, 21, 66], "yellow")
    assert read(tmp_path, image, "plan.jpg", "cost3=yellow", quality=90).costs[30, 20] == 3


def test_a_drawing_takes_a_scale(tmp_path):
    hall("orange")[0].save(tmp_path / "plan.png")
    layout = load_map(tmp_path / "plan.png", resolution=0.05, cell_size=0.5)
    assert (layout.shape, layout.scale) == ((7, 11), 0.5)
    assert layout.to_text().split()[1::4] == ["#..###...##", "#........##"]


def test_what_an_image_cannot_take(tmp_path):
    Image.fromarray(np.random.default_rng(0).integers(0, 256, (6, 6, 3), np.uint8)).resize((120, 120), 0).save(
        tmp_path / "plan.png"
    )
    assert "more than 24 colours" in refusal_of(tmp_path / "plan.png")
    assert "legend takes colours" in refusal_of(tmp_path / "plan.png", legend="wall=X")
    assert "range does not apply to an image" in refusal_of(tmp_path / "plan.png", range="A1:B2")


@pytest.mark.parametrize(("name", "quality"), [("plan.jpg", 95), ("plan.jpg", 70), ("plan.webp", 90)])
@pytest.mark.parametrize("colour", ["#EBEBEB", "#F0F0F0", "#DEEBF7"])
@pytest.mark.parametrize(("ends", "width"), [((72, 72), 2), ((80, 80), 1), ((66, 88), 2)])
def test_a_pale_wall_is_not_lost_in_the_noise(tmp_path, name, quality, colour, ends, width):
    line = Image.new("RGB", (101, 70), "white")
    ImageDraw.Draw(line).line([ends[0], 0, ends[1], 69], colour, width)
    layout = read(tmp_path, ImageChops.darker(hall("black")[0], line), name, quality=quality)
    assert (length(layout, (55, 10), (55, 60)), length(layout, (55, 10), (20, 95))) == (50, np.inf)


def test_a_pale_line_that_the_legend_makes_floor_stays_floor(tmp_path):
    image = hall("black")[0]
    ImageDraw.Draw(image).rectangle([20, 3, 22, 66], "yellow")
    assert length(read(tmp_path, image, "plan.jpg", "free=yellow", quality=90), (30, 10), (30, 30)) == 20


def ruled(colour, space, width, squared=True):
    paper = Image.new("RGB", (101, 70), "white")
    for at in range(space // 2, 101, space):
        ImageDraw.Draw(paper).line([0, at, 100, at], colour, width)
        ImageDraw.Draw(paper).line([at, 0, at, 69 * squared], colour, width)
    return paper


@pytest.mark.parametrize("name", ["plan.png", "plan.jpg"])
@pytest.mark.parametrize("rack", ["black", "orange", "#C0C0C0"])
@pytest.mark.parametrize("paper", [ruled("#E1E1E1", 10, 2), ruled("#ADD8E6", 8, 1), ruled("#C8DCFF", 12, 1, False)])
def test_ruled_paper_is_refused_with_advice_that_rubs_out_only_the_ruling(tmp_path, name, rack, paper):
    image, walls = hall(rack)
    ImageChops.darker(image, paper).save(tmp_path / name, quality=95)
    options = advice(refusal_of(tmp_path / name))
    try:
        layout = load_map(tmp_path / name, **options)
    except MapError:  # where the ruling tints the rack's edge, that is one more colour to ask about
        layout = following_advice(tmp_path / name, **options)
    assert layout.walls[RACK].mean() > 0.95
    detour = length(layout, (10, 10), (10, 80)) - length(Layout(walls), (10, 10), (10, 80))
    assert 0 <= detour <= (4 if name == "plan.jpg" else 0)  # a JPEG's edges may move by 2 pixels, as above


def test_a_pale_wall_on_ruled_paper_stays(tmp_path):
    paper = ruled("#E1E1E1", 10, 1)
    ImageDraw.Draw(paper).line([70, 0, 70, 69], "#D0D0D0")
    ImageChops.darker(hall("black")[0], paper).save(tmp_path / "plan.png")
    layout = following_advice(tmp_path / "plan.png")
    assert (length(layout, (60, 10), (60, 60)), length(layout, (60, 10), (60, 80))) == (50, np.inf)


def test_a_colour_that_matches_nothing_is_refused_where_another_has_no_role(tmp_path):
    hall("orange")[0].save(tmp_path / "plan.png")
    for legend in ("cost3=yellow", "wall=orange,free=#FFB500"):
        assert "matches nothing in the plan; its colours include" in refusal_of(tmp_path / "plan.png", legend=legend)
    assert load_map(tmp_path / "plan.png", legend="wall=black,wall=orange").hint == ""
