"""Draws frames from the closed forms, and saves them as an engine would."""

import numpy as np

import pathtracer as pt
from pathtracer.conformance.pack import all_cases

CASES = all_cases()


def drawn(case, picture=None, zoom=1):
    columns, rows = ((np.arange(side * zoom) + 0.5) / zoom for side in case.size)
    return case.radiance(picture or case.picture, columns, rows)


def save(folder, case, rgb, suffix=".exr"):
    path = folder / (case.name + suffix)
    pt.Image(rgb.astype(np.float32), np.ones(rgb.shape[:2], np.float32)).save(path)
    return path


def verdicts(report):
    return {scene.name: scene.verdict for scene in report.scenes}
