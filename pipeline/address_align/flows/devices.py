"""Where scoring and searching run."""

import math
from dataclasses import dataclass

from address_align.matching.session import Runtime
from address_align.settings import Settings


@dataclass(frozen=True)
class Devices:
    scoring: str = "cpu"
    faiss: str = "cpu"
    gpus: int = 0

    def gpu_share(self, cores: int, actors_per_gpu: int) -> float:
        """Each actor's share of a GPU. Each needs a core too, to encode on."""
        # Where cores are short, larger shares keep Ray from packing all the actors onto the first GPUs.
        sharing = max(min(actors_per_gpu, cores // self.gpus), 1)
        return math.floor(10_000 / sharing) / 10_000


def runtime_on(device: str, settings: Settings) -> Runtime:
    return Runtime(
        device, settings.batch_size, 1, settings.gpu_memory_gib, settings.tensorrt_cache, settings.weights == "fp16"
    )
