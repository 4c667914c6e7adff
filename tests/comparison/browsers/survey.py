"""Judges the frames of three.js and Babylon.js, stock and with each bug, and counts the outcomes.

Run it as `python -m tests.comparison.browsers.survey PART [MODEL ...]`. PART is `stock`, `bugs`, `truth`
or `seconds`. The models are by default those that were held out.
"""

import itertools
import os
import shutil
import sys
import tempfile
import time
import warnings
from collections import Counter
from pathlib import Path

import numpy as np
from playwright.sync_api import sync_playwright
from scipy import ndimage

import pathtracer as pt
from tests.comparison.browsers.bugs import BRIGHTER, BUGS, ODD
from tests.comparison.browsers.driver import FLAGS, PAGES, Engine
from tests.comparison.browsers.views import HELD_OUT, LIGHTS, MODES, view_of
from tests.comparison.engine.survey import is_visible

_VIEWS = list(itertools.product(LIGHTS, (False, True)))


def draw(view, engine, **options):
    return view.frame(engine, **options)


def stock(name, views, engines):
    """Under a lamp, each frame is also judged with a gain of 3%."""
    for index, ((light, shadows), engine) in enumerate(itertools.product(_VIEWS, engines), len(name)):
        view, mode = views(name, light, shadows), list(MODES)[index % len(MODES)]
        frame = draw(view, engine, **MODES[mode])
        for named in None, engine.name:
            result = view.judge(frame, engine=named, diagnosis=False)
            label = f"{engine.name}, {light}, shadows={shadows}, {mode}, engine={named}"
            yield (
                label,
                [f"stock, {'named' if named else 'fitted'}: {result.verdict}"],
                result._judgement.reasons,
            )
        if light != "sky" and not shadows:
            frame = draw(view, engine, **MODES[mode], change=BRIGHTER)
            for how, named in ("fitted", None), ("named", engine.name):
                verdict = view.judge(frame, engine=named, diagnosis=False).verdict
                yield f"{engine.name}, {light}, {mode}", [f"gain of 3%, {how}: {verdict}"], []


def bugs(name, views, engines):
    """Each bug is drawn in one of the views that suit it. Every third is judged with its engine named."""
    for engine in engines:
        for index, bug in enumerate(BUGS[engine.name], sum(name.encode())):
            suited = [each for each in _VIEWS if bug.suits(*each)]
            (light, shadows), mode = suited[index % len(suited)], list(MODES)[index // 2 % len(MODES)]
            view = views(name, light, shadows)
            frame = draw(view, engine, **MODES[mode], **bug.options())
            if frame is not None and is_visible(frame, draw(view, engine, **MODES[mode])):
                result = view.judge(frame, engine=None if index % 3 else engine.name)
                outcomes = {
                    "visible": True,
                    "true cause first": [cause.kind for cause in result.causes[:1]] == [bug.kind],
                    "wrong and sure": any(cause.sure and cause.kind != bug.kind for cause in result.causes),
                    "passed": result.verdict == "pass",
                }
                found = [cause.kind + "?" * (not cause.sure) for cause in result.causes]
                label = f"{engine.name}, {light}, shadows={shadows}, {mode}, {bug.kind}"
                yield label, list(filter(outcomes.get, outcomes)), found


def truth(name, views, engines):
    """Measures the objects against the tracer's unshadowed direct light, and names the largest conventions."""
    for light, sky in ("point", None), ("sky", "studio.exr"), ("sky", "sunrise.exr"):
        view = views(name, light, False, sky)
        options = {"size": (256, 192), "max_bounces": 1, "shadows": False, "filter": "center", "pilot": False}
        right = pt.render(view.model, env=view.sky, spp=256, aovs=["object_id"], **options)
        is_object = ndimage.minimum_filter(right.aovs["object_id"] > 0, 3)
        for engine in engines:
            frame = draw(view, engine, linear=True)
            own, true = (image[is_object].clip(max=1) for image in (frame, right.rgb))
            figures = f"{(own - true).sum() / true.sum():+.1%}, {np.abs(own - true).sum() / true.sum():.1%}"
            largest = view.judge(frame, engine=engine.name).conventions[:3]
            yield (
                f"{engine.name}, {sky or light}",
                [],
                [figures, *(f"{each.kind} {each.bias or 0:+.1%}" for each in largest)],
            )


def seconds(name, views, engines):
    """Times verdicts at 512x512: on a right frame, on a bug, and on a failure that no bug explains."""
    bug = next(each for each in BUGS["three.js"] if each.kind == "diffuse-without-pi")
    for light, shadows in ("spot", False), ("sky", True):
        view = views(name, light, shadows)
        for label, patches in ("right", ()), ("a bug", bug.patches), ("no cause", ODD):
            frame, times = draw(view, engines[0], size=(512, 512), patches=patches), []
            for diagnosis in True, False, True:  # The first compiles.
                started = time.perf_counter()
                view.judge(frame, diagnosis=diagnosis)
                times.append(f"{time.perf_counter() - started:.1f} s")
            yield f"{light}, {label}", [], [f"verdict {times[1]}", f"diagnosis {times[2]}"]


def main(part, *names):
    warnings.simplefilter("ignore", pt.PathtracerWarning)
    corpus, counts = Path(os.environ["PATHTRACER_CORPUS"]), Counter()
    with sync_playwright() as playwright, tempfile.TemporaryDirectory() as folder:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=FLAGS)
        engines = [Engine(browser, name) for name in PAGES]
        for name in names or HELD_OUT:
            trials = {"stock": stock, "bugs": bugs, "truth": truth, "seconds": seconds}[part](
                name, lambda *view: view_of(corpus, Path(folder), *view), engines
            )
            for label, outcomes, details in trials:
                counts.update(outcomes)
                print(f"{name}, {label}: {outcomes} {details}", flush=True)
    print(dict(counts))


if __name__ == "__main__":
    main(*sys.argv[1:])
