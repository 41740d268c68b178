"""Lets vLLM's CUDA code decide as it would on H100s, on a machine with no GPU."""

import sys
from types import SimpleNamespace
from unittest.mock import MagicMock

# These link to the GPU's driver. The tier's own extension, fs_io_C, does not.
KERNELS = (
    "_C_stable_libtorch",
    "_flashmla_C",
    "_flashmla_extension_C",
    "vllm_flash_attn._vllm_fa2_C",
    "vllm_flash_attn._vllm_fa3_C",
)
H100 = SimpleNamespace(
    name="NVIDIA H100", major=9, minor=0, total_memory=80 << 30, multi_processor_count=132
)


def stay_offline(event: str, args: tuple[object, ...]) -> None:
    if event in ("socket.connect", "socket.getaddrinfo"):
        raise OSError(f"the comparison runs offline, but vLLM tried {event}{args}")


def pretend() -> None:
    """Call it before importing vLLM, whose modules look at the platform as they load."""
    sys.addaudithook(stay_offline)
    sys.modules.update({f"vllm.{name}": MagicMock() for name in KERNELS})

    import torch

    torch.ops._C = MagicMock()
    torch.library.register_fake = lambda *args, **kwargs: lambda function: function

    import vllm.platforms
    from vllm.platforms.cuda import NonNvmlCudaPlatform

    torch.cuda.get_device_properties = lambda device=None: H100
    torch.cuda.Stream = torch.cuda.Event = MagicMock()
    torch.accelerator.current_device_index = lambda: 0
    NonNvmlCudaPlatform.device_type = "meta"
    NonNvmlCudaPlatform.device_count = staticmethod(lambda: 16)
    NonNvmlCudaPlatform.is_pin_memory_available = staticmethod(lambda: False)
    vllm.platforms.current_platform = NonNvmlCudaPlatform()

    from vllm.model_executor.models import registry
    from vllm.utils import flashinfer
    from vllm.v1.attention.ops import shardq

    # A child would import all of vLLM again for each architecture.
    registry._run_in_subprocess = lambda function: function()
    # It would ask NVIDIA's server whether kernels can be downloaded.
    flashinfer.has_nvidia_artifactory = lambda: False
    # Sparse attention would set up scratch buffers that the ranks' GPUs share.
    shardq.direct_cp_enabled = lambda *args: False


def join_ranks(ranks: int) -> None:
    """Makes this process the first of so many tensor parallel ranks, without the others."""
    from vllm.distributed import parallel_state

    for name in ("WORLD", "TP", "EP", "PP", "DP", "DCP", "PCP"):
        size = ranks if name in ("WORLD", "TP", "EP") else 1
        group = MagicMock(world_size=size, rank=0, rank_in_group=0, local_rank=0)
        group.device_group.size.return_value = size
        group.device_group.rank.return_value = 0
        setattr(parallel_state, f"_{name}", group)
