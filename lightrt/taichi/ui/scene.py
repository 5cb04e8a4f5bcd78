"""The 3-D scene is missing. Its names can be imported all the same, so that the error says why."""

from typing import NoReturn

from lightrt.taichi.missing import missing


class Scene:
    def __init__(self) -> None:
        raise missing("ui", "Scene")


class Camera:
    def __init__(self) -> None:
        raise missing("ui", "Camera")


def make_camera() -> NoReturn:
    raise missing("ui", "make_camera")
