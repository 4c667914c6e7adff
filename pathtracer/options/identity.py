"""What decides a render besides its options and the hash of its scene."""

from collections.abc import Iterator
from typing import Any

from pathtracer.analysis.digest import content_hash, scene_hash
from pathtracer.analysis.labels import in_parts, material_labels, object_ids, object_labels
from pathtracer.options.aovs import CRYPTOMATTE, MOTION_AOVS
from pathtracer.options.path import Options
from pathtracer.scene.scene import Scene

_SHARES = (0.146, 0.382, 0.764, 1, -1)  # of a span of time, at which motions are told apart


def labels_and_motions(scene: Scene, options: Options) -> Iterator[Any]:
    """Nothing unless the image shows them."""
    labels = [(item.id, item.class_id, item.class_name) for item in scene.objects]
    if options.aovs and any(map(any, labels)):
        yield labels
    if "object_id" in options.aovs and (ids := object_ids(scene)) != object_ids(in_parts(scene)):
        yield ids
    if options.annotate or CRYPTOMATTE in options.aovs:
        yield object_labels(scene), material_labels(scene)
    interval = options.interval * any(name in MOTION_AOVS for name in options.aovs)
    for span in filter(None, (options.shutter, interval)):
        for share in _SHARES:
            yield scene_hash(scene.at(share * span)), content_hash([options.camera.at(share * span)])
