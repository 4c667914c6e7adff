"""The state in which every source begins a path."""

from pathtracer.compute.types import Lane, Normal3, Spectrum, WaveRef, f32, i32, ti, u32
from pathtracer.compute.vectors import FAR
from pathtracer.integrator.core.interior import interior_at, settle
from pathtracer.integrator.core.job import INTERIORS_WORD
from pathtracer.integrator.core.state import LightAovs, Matte
from pathtracer.sampling.sobol import Sampler, mix

_MEDIA_STREAM = 0x4D454449  # This sets the random numbers of tracking apart from all others.


@ti.func
def begin_path(wave: WaveRef, lane: Lane, sampler: Sampler, time: f32, interiors: i32) -> None:
    """The path starts within so many of the job's interiors. What every vertex sets before it is read is not reset."""
    path = wave.paths[lane]
    path.sampler, path.time = sampler, time
    path.alive, path.has_ray, path.is_last, path.unshadowed = True, True, False, False
    path.bounces = 0
    path.pdf = FAR
    path.record = -1
    path.throughput = Spectrum(1)
    path.eta_scale = 1
    path.likelihood = wave.tasks[lane].paths
    path.radiance = Spectrum(0)
    path.alpha = 1
    path.cell = wave.job.guide.cells
    path.light_pmf = wave.job.guide.light_pmf
    path.portal_probability = 0
    if ti.static(wave.features.bsdf.dispersive):
        path.wavelength = 0
    if ti.static(wave.features.surface.panes):
        wave.runs[lane].state, wave.runs[lane].is_shifted = 0, False
    if ti.static(wave.has_interiors):
        path.travelled = 0
    if ti.static(wave.features.surface.flagged or wave.features.paths.bidirectional):
        path.from_camera = i32(ti.static(wave.features.paths.source == "camera"))
        path.has_scattered = False
        wave.interactions[lane].coords.object = 0  # This is the last object that the path met.
    if ti.static(wave.features.paths.bidirectional):
        scores = wave.scores[lane]
        scores.others, scores.edge = 0, wave.job.guide.techniques.splatting / wave.tasks[lane].paths
        scores.at_camera, scores.may_connect = True, True
        scores.last.rivals, scores.last_rough.rivals = 0, 0
    if ti.static(wave.features.paths.composited):
        path.matte = Matte()
    if ti.static(wave.features.paths.visitor == "guides"):
        path.facing = Normal3(0)
    if ti.static(wave.features.paths.light_aovs):
        path.diffuse_fraction = Spectrum(0)
        path.layers = LightAovs(0)
    if ti.static(wave.features.media.present):
        state = wave.path_media[lane]
        state.address, state.enters, state.segments, state.collisions, state.bounces = 0, False, 0, 0, 0
        state.random = mix(sampler.key ^ mix(sampler.reversed_index + u32(_MEDIA_STREAM)))
    if ti.static(wave.has_interiors):
        wave.interiors.depths[lane] = interiors
        for level in range(interiors):
            wave.interiors[lane, level] = interior_at(wave, wave.job_words[INTERIORS_WORD + level])
        settle(wave, lane)
