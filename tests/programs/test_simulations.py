"""The fluid and the cloth agree with numpy, and with the mechanics that they come from."""

import runpy
import sys

import numpy as np
import pytest

from kernels import cloth, material_point
from kernels.cloth import Cloth
from kernels.material_point import Fluid


@pytest.mark.parametrize(("module", "kind"), [(material_point, Fluid), (cloth, Cloth)])
def test_agrees_with_numpy(allocating, module, kind):
    ours, numpys = kind(8), kind(8)
    module.reference(numpys, 80)  # by when the fluid is moving and the cloth is on the ball
    for field, start in zip(ours.state(), numpys.state(), strict=True):
        field.from_numpy(start.to_numpy())
    ours.advance(2)
    ours.advance_batch(3)
    module.reference(numpys, 5)
    for field, expected in zip(ours.state(), numpys.state(), strict=True):
        np.testing.assert_allclose(field.to_numpy(), expected.to_numpy(), atol=1e-4 * abs(expected.to_numpy()).max())


def test_fluid_in_the_air_falls_freely_and_keeps_its_mass():
    fluid, steps = Fluid(24), 50
    fluid.position.from_numpy(fluid.position.to_numpy() + np.float32(0.12))
    fluid.advance_batch(steps)
    np.testing.assert_allclose(
        fluid.velocity.to_numpy() - [0, -material_point.GRAVITY * steps * fluid.dt], 0, atol=1e-4
    )
    assert fluid.grid_mass.to_numpy().sum() == pytest.approx(len(fluid.position))


def test_the_cloth_comes_to_hang_on_the_ball():
    sheet = Cloth(10)
    sheet.advance_batch(400)
    position = sheet.position.to_numpy()
    assert np.linalg.norm(position, axis=-1).min() > 0.97 * cloth.RADIUS
    assert position[5, 5, 2] == pytest.approx(cloth.RADIUS, rel=0.03) and position[0, 0, 2] < 0
    np.testing.assert_allclose(np.linalg.norm(np.diff(position, axis=0), axis=-1), sheet.spacing, rtol=0.1)


@pytest.mark.parametrize("module", [material_point, cloth])
def test_command_saves_a_picture(module, monkeypatch, tmp_path):
    image = pytest.importorskip("matplotlib.image")
    monkeypatch.setattr(sys, "argv", ["", "--size", "6", "--steps", "5", "--picture", str(tmp_path / "a.png")])
    runpy.run_path(module.__file__, run_name="__main__")
    assert np.ptp(image.imread(tmp_path / "a.png")[..., :3], axis=-1).max() > 0.2  # something in colour
