"""All that one thread works with: the scene, the job, and a wave of paths."""

from typing import Any

from pathtracer.compute.lanes import Lanes, Queue, visit
from pathtracer.compute.lazy_taichi import Static, variable
from pathtracer.compute.records import Table, loaded
from pathtracer.compute.types import Lane, WaveRef, ti
from pathtracer.geometry.traversal import Workspace
from pathtracer.integrator.bidirectional.extra_paths import ExtraPath
from pathtracer.integrator.bidirectional.joining import Junction
from pathtracer.integrator.bidirectional.scores import Scores
from pathtracer.integrator.camera_paths import NewPath
from pathtracer.integrator.core.accumulate import channels
from pathtracer.integrator.core.interior import InteriorStacks
from pathtracer.integrator.core.interior_probe import Probe
from pathtracer.integrator.core.job import JOB
from pathtracer.integrator.core.state import Crossing, PathMedium, PathState, PathVertex
from pathtracer.integrator.core.tasks import task_type
from pathtracer.integrator.glass.pane_shadows import ShadowWalk
from pathtracer.integrator.glass.panes import PaneRun
from pathtracer.integrator.guiding.portals import PortalSample
from pathtracer.integrator.light_paths.landings import Landing
from pathtracer.integrator.light_paths.source import Emitted
from pathtracer.integrator.lighting.volume_light import VolumeLight
from pathtracer.integrator.surface.facets import FacetSample
from pathtracer.integrator.surface.textures import TextureState
from pathtracer.integrator.volume.segments import Segment
from pathtracer.lights.sampler import LightSampler
from pathtracer.lights.types import LightsView
from pathtracer.media.types import MediaView
from pathtracer.packed.layout import SceneView
from pathtracer.packed.material import material_type, parameter_names
from pathtracer.pilot.records import SAMPLE_BUDGET, GuideView


class Wave(Static):
    def __init__(
        self,
        scene: SceneView,
        guide: Any,
        job: Any,
        budgets: Any,
        sums: Any,
        records: Any,
        counters: Any,
    ) -> None:
        self.scene, self.features, self.width = scene, scene.features, scene.features.bvh.wave_width
        self.job_words = job
        self.job = Table(job, JOB)[0]
        # A loop over lanes cannot read memory within an `if`. A GPU has no registers to spare for a copy.
        if self.width > 1:
            self.job = loaded(self.job, but=("filter", "pairing", "interiors", "spectrum", "camera_keys"))
        self.lights = LightsView(scene.heap, self.job.lights, guide)
        self.guide = GuideView(guide)
        self.budgets = Table(budgets, SAMPLE_BUDGET)
        self.sums, self.records, self.counters = sums, records, counters

        self._set_up_lanes()
        positions = self.interactions.vertex.point.position
        numbers = self.interactions.numbers
        self.light_sampler = LightSampler(
            scene,
            self.lights,
            self.queue,
            positions,
            self.paths.normal,
            self.paths.light_pmf,
            numbers,
            self.paths.time,
        )
        self.light_samples = self.light_sampler.state.light
        self.lanes += self.light_sampler.lanes
        if self.features.media.present:
            self.media = MediaView(scene.heap, scene.voxels)
            self._set_up_media()

    def _set_up_media(self) -> None:
        self.path_media, self.segments = self._add(PathMedium), self._add(Segment)
        self.crossings = self._add(Crossing)
        self.shadow_interiors = InteriorStacks(self.width)
        self.in_flight, self.saved_paths = Queue(self.width), Lanes(PathState, self.width)
        if self.features.surface.panes:
            self.saved_runs = Lanes(PaneRun, self.width)
        if self.features.media.lit:
            lit = self.volume_lights = self._add(VolumeLight)
            self.volume_sampler = LightSampler(
                self.scene,
                self.lights,
                self.queue,
                lit.position,
                lit.normal,
                lit.light_pmf,
                lit.numbers,
                self.paths.time,
            )
            self.lanes += self.volume_sampler.lanes

    def _set_up_lanes(self) -> None:
        features, width = self.features, self.width
        self.lanes: list[Lanes] = []
        self.tasks, self.new_paths = self._add(task_type(channels(features))), self._add(NewPath)
        self.paths, self.interactions = self._add(PathState), self._add(PathVertex)
        self.materials = self._add(material_type(features))
        self.parameter_names = parameter_names(features)
        self.traversal = Workspace(self.scene.bvh, width)
        self.traversal.times = self.paths.time
        self.turn = variable(0)
        self.queue, self.starting = Queue(width), Queue(width)
        if features.surface.textured:
            self.textures = self._add(TextureState)
            self.textured = Queue(width)
        if features.bsdf.albedo_tables or features.bsdf.sheen:
            self.tabulated = Queue(width)
        if features.bsdf.beckmann:
            self.facets = self._add(FacetSample)
        if features.lights.environment_map:
            self.portals = self._add(PortalSample)
        if features.surface.panes:
            self.runs, self.walks = self._add(PaneRun), self._add(ShadowWalk)
        if features.paths.bidirectional:
            self.scores, self.junctions = self._add(Scores), self._add(Junction)
            self.extra_paths = self._add(ExtraPath)
        if features.paths.from_light:
            self.emitted, self.landings = self._add(Emitted), self._add(Landing)
        self.has_interiors = features.bsdf.transmissive or features.media.present
        if self.has_interiors:
            self.interiors = InteriorStacks(width)
        if features.paths.probes_interior:
            self.probes = self._add(Probe)

    def _add(self, kind: Any) -> Lanes:
        self.lanes.append(Lanes(kind, self.width))
        return self.lanes[-1]


@ti.func
def _clear_lane(wave: WaveRef, lane: Lane) -> None:
    for lanes in ti.static(wave.lanes):
        lanes.clear(lane)
    wave.tasks[lane].due = True


@ti.func
def clear(wave: WaveRef) -> None:
    """Uses a scalar loop, because LLVM would make a long run of stores for each array, which is slow to compile."""
    for lane in range(wave.width):
        wave.queue.push(lane, 1)
    visit(wave.queue, _clear_lane, wave, True)
