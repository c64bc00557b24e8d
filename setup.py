"""Adds the native library to the build. All other settings are in pyproject.toml."""

import runpy
import sys
from pathlib import Path

from setuptools import Distribution, setup
from setuptools.command.bdist_wheel import bdist_wheel
from setuptools.command.build_py import build_py

NATIVE = Path("registry/native")


class BuildWithKernels(build_py):
    def run(self):
        super().run()
        folder = NATIVE if self.editable_mode else Path(self.build_lib, "modelsys", NATIVE)
        if fault := runpy.run_path(str(NATIVE / "compiling.py"))["build_all"](folder):
            print(f"warning: modelsys will train by torch alone, because {fault}", file=sys.stderr)


class WheelForAnyPython(bdist_wheel):
    """The library has a plain C interface, so a wheel is tied to the platform alone."""

    def get_tag(self):
        return "py3", "none", super().get_tag()[2]


class Compiled(Distribution):
    def has_ext_modules(self):
        return True


setup(cmdclass={"build_py": BuildWithKernels, "bdist_wheel": WheelForAnyPython}, distclass=Compiled)
