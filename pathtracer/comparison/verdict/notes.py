"""What a reader must know before trusting a verdict."""

from collections.abc import Iterator

import numpy as np

from pathtracer.comparison.verdict.frame import Frame
from pathtracer.comparison.verdict.judgement import Judgement
from pathtracer.comparison.verdict.pair import Pair
from pathtracer.comparison.verdict.selection import find_silhouettes
from pathtracer.options.path import PathKeywords

_ROLES = ("reference", "candidate")
_NOTABLE_CLIPPING = 0.01
_MOSTLY = 0.9


def notes_on(pair: Pair, judgement: Judgement, explained: bool) -> list[str]:
    notes = [
        *_reference_bias(pair.reference),
        *_display(pair),
        *pair.notes,
        *_storage(pair),
        *_shared_noise(pair),
    ]
    if any(frame.image.metadata.get("photon_share") for frame in pair.frames):
        notes.append(
            "Merged light is allowed an error of 3%, and tiles the noise of the photons that pixels share."
        )
    if judgement.verdict == "fail" and not (explained or pair.is_of_scene):
        notes += _hints(pair, judgement)
    return notes


def _reference_bias(reference: Frame) -> Iterator[str]:
    header = reference.image.metadata
    limits = {
        "it is unfinished": header.get("stopped_by") == "interruption",
        "some of the scene's light paths cannot be sampled": header.get("missing_paths"),
        f"{header.get('non_finite_samples')} samples were not finite": header.get("non_finite_samples"),
    }
    if found := PathKeywords.biases(header) + [text for text, applies in limits.items() if applies]:
        yield f"The reference is itself biased: {'; '.join(found)}."


def _display(pair: Pair) -> Iterator[str]:
    criteria = pair.criteria
    view = f"exposure {criteria.exposure:+g} and tone map '{criteria.tonemap}'"
    if pair.unmapped is not None:
        shown, linear = _ROLES if pair.reference.levels else _ROLES[::-1]
        but = "" if pair.unmapped.backdrop is None else ", which leave its backdrop as it is"
        yield f"The {shown} is display-referred, so the {linear} is compared after {view}{but}."
    elif criteria.exposure or criteria.tonemap != "none":
        kind = "display-referred" if pair.display_referred else "linear"
        yield f"Both images are {kind}, so {view} have no part in the verdict."
    if pair.display_referred and pair.valid.any():
        clipped = (np.minimum(pair.reference.rgb, pair.candidate.rgb) >= 0.999)[pair.valid].any(axis=1).mean()
        if clipped > _NOTABLE_CLIPPING:
            yield f"{clipped:.1%} of the pixels are clipped in both images, and can hide any error above white."


def _storage(pair: Pair) -> Iterator[str]:
    for role, frame in zip(_ROLES, pair.frames, strict=True):
        if frame.image.metadata.get("lossy"):
            yield f"The {role}'s compression is lossy, and its artefacts count as error."
    if pair.reference.transparent != pair.candidate.transparent:
        role = _ROLES[pair.candidate.transparent]
        yield f"Only the {role} has transparency, so alpha is not judged, and colour is compared over black."


def _shared_noise(pair: Pair) -> Iterator[str]:
    headers = [frame.image.metadata for frame in pair.frames]
    firsts = [header.get("first_sample") or 0 for header in headers]
    if headers[0].get("seed") is None or headers[0]["seed"] != headers[1].get("seed"):
        return
    ends = [first + frame.samples for first, frame in zip(firsts, pair.frames, strict=True) if frame.samples]
    if len(ends) == 2 and max(firsts) < min(ends):
        yield "The images share a seed and samples, so their noise is correlated and the test errs toward a pass."


def _hints(pair: Pair, judgement: Judgement) -> Iterator[str]:
    for role, frame in zip(_ROLES, pair.frames, strict=True):
        if frame.image.stderr is None:
            yield f"The {role} has no standard errors and counts as exact; any noise in it counts as error."
    wrong = judgement.significance > 1
    if pair.criteria.silhouettes and wrong.any():
        edges = find_silhouettes(*pair.frames)[0]
        if edges[wrong].mean() > _MOSTLY and edges.mean() < 0.5:
            part = f"{edges[wrong].mean():.0%}"
            yield f"{part} of the wrong pixels lie on edges; --no-silhouettes judges an aliased frame on its shading."
