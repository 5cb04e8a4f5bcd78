"""`ti.tools`: images, videos and meshes, to and from files."""

from lightrt.taichi.tools.image import imread, imresize, imshow, imwrite
from lightrt.taichi.tools.np2ply import PLYWriter
from lightrt.taichi.tools.video import VideoManager
from lightrt.taichi.tools.vtk import write_vtk

__all__ = ["PLYWriter", "VideoManager", "imread", "imresize", "imshow", "imwrite", "write_vtk"]
