"""Hands setuptools the metadata that settings.ini states."""

from configparser import ConfigParser
from pathlib import Path

from setuptools import find_packages, setup

parser = ConfigParser()
parser.read("settings.ini", encoding="utf-8")
settings = parser["DEFAULT"]
EXTRAS = ("dask", "test", "dev", "libraries", "site", "benchmark")
extras = {name: settings[f"{name}_requirements"].split() for name in EXTRAS}
extras["dev"] += extras["dask"] + extras["test"]

setup(
    name=settings["lib_name"],
    version=settings["version"],
    description=settings["description"],
    long_description=Path("README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    keywords=settings["keywords"].split(),
    author=settings["author"],
    license=settings["license"],
    python_requires=f">={settings['min_python']}",
    packages=find_packages(include=["nash_stacking*"]),
    package_data={"nash_stacking.io": ["clinical/*"], "nash_stacking.report": ["templates/*"]},
    install_requires=settings["requirements"].split(),
    extras_require=extras,
    entry_points={"console_scripts": settings["console_scripts"].split()},
)
