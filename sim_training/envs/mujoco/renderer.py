"""Pictures of a MuJoCo model from any view, at one size."""

import atexit
import weakref

import cv2
import mujoco
import numpy as np

from mvmwm_core.errors import MvmwmError
from mvmwm_core.policy.frames import Frame
from sim_training.envs.opengl import NO_OPENGL
from sim_training.envs.views import View

_SPARE_GEOMS = 100
"""This is room for what is drawn besides geoms and sites. MuJoCo leaves out what finds none."""


class Renderer:
    """Renders at twice the size, then shrinks: in software, half the time of multisampling."""

    def __init__(self, model: mujoco.MjModel, height: int, width: int) -> None:
        self._model, self._size = model, (width, height)
        self._buffer = np.empty((2 * height, 2 * width, 3), np.uint8)
        self._area = mujoco.MjrRect(0, 0, 2 * width, 2 * height)
        model.vis.global_.offheight, model.vis.global_.offwidth = 2 * height, 2 * width
        try:
            self._gl = mujoco.GLContext(2 * width, 2 * height)
            self._gl.make_current()
            self._context = mujoco.MjrContext(model, mujoco.mjtFontScale.mjFONTSCALE_50)
        except Exception as error:  # Each OpenGL back end fails in its own way.
            raise MvmwmError(NO_OPENGL.format(error)) from error
        self.close = weakref.finalize(self, _free, self._gl, self._context)
        atexit.register(self.close)  # Before MuJoCo's own handler ends EGL.
        mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, self._context)
        # NVIDIA's driver gives the sphere a display list that MuJoCo counts as the last mesh's, so
        # that reloading the mesh would delete every sphere. The meshes move behind all other lists.
        self._context.baseMesh = self._context.baseFontBig + self._context.rangeFont
        self.reload()
        self._scene = mujoco.MjvScene(model, model.ngeom + model.nsite + _SPARE_GEOMS)
        self._options, self._camera = mujoco.MjvOption(), mujoco.MjvCamera()
        self._camera.type, self._camera.fixedcamid = mujoco.mjtCamera.mjCAMERA_FIXED, 0

    def render(self, data: mujoco.MjData, view: View) -> Frame:
        """Render RGB, with the view's field of view from top to bottom."""
        self._model.cam_fovy[0] = view.fov
        self._model.vis.map.znear = view.near / self._model.stat.extent
        data.cam_xpos[0] = view.position
        # MuJoCo's cameras look along -z, with +x to the right.
        data.cam_xmat[0] = (view.rotation * [-1, 1, -1]).ravel()
        everything = mujoco.mjtCatBit.mjCAT_ALL
        mujoco.mjv_updateScene(
            self._model, data, self._options, None, self._camera, everything, self._scene
        )
        self._gl.make_current()
        mujoco.mjr_render(self._area, self._scene, self._context)
        mujoco.mjr_readPixels(self._buffer, None, self._area, self._context)
        small = cv2.resize(self._buffer, self._size, interpolation=cv2.INTER_AREA)
        return np.asarray(cv2.flip(small, 0), np.uint8)

    def reload(self) -> None:
        """Call this after the model's textures or meshes have changed."""
        self._gl.make_current()
        for texture in range(self._model.ntex):
            mujoco.mjr_uploadTexture(self._model, self._context, texture)
        for mesh in range(self._model.nmesh):
            mujoco.mjr_uploadMesh(self._model, self._context, mesh)


def _free(gl: "mujoco.GLContext", context: mujoco.MjrContext) -> None:
    # Freed in whichever OpenGL context is current, these would take another renderer's buffers.
    gl.make_current()
    context.free()
    gl.free()
