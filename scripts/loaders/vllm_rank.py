"""One tensor-parallel rank of vLLM's loaders, with touched memory in place of its GPU."""

import os
import sys
import threading
import time
from collections.abc import Callable, Iterable
from itertools import pairwise
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import torch
from fastsafetensors.frameworks import _torch as fastsafetensors_torch
from fastsafetensors.parallel_loader import ParallelLoader
from runai_model_streamer.distributed_streamer import DistributedStreamer
from runai_model_streamer.distributed_streamer.partition import partition_for_rank
from runai_model_streamer.file_streamer import FileChunks, FileStreamer
from runai_model_streamer.safetensors_streamer.safetensors_pytorch import prepare_request
from vllm.model_executor.model_loader import weight_utils

from .ranks import serve, weight_files

BY_ROWS = {"q_proj", "k_proj", "v_proj", "gate_proj", "up_proj", "embed_tokens", "lm_head"}
BY_COLUMNS = {"o_proj", "down_proj"}
RUNAI_READ = 8 << 20
RUNAI_NODE_DEPTH = 64

Weights = Iterable[tuple[str, torch.Tensor]]


class Rank:
    def __init__(self, model: Path, index: int, count: int) -> None:
        self.files = list(map(str, weight_files(model)))
        self.index, self.count = index, count
        self.parameters = {
            name: torch.zeros(self.slice(name, tensor).shape, dtype=tensor.dtype)
            for name, tensor in weight_utils.safetensors_weights_iterator(self.files, False)
        }
        # Where Run:ai and fastsafetensors would put whole files on the GPU.
        self.device_files = {
            path: torch.zeros(os.path.getsize(path), dtype=torch.uint8) for path in self.files
        }

    def slice(self, name: str, tensor: torch.Tensor) -> torch.Tensor:
        modules = set(name.split("."))
        if tensor.dim() == 2 and modules & (BY_ROWS | BY_COLUMNS):
            return tensor.chunk(self.count, dim=0 if modules & BY_ROWS else 1)[self.index]
        return tensor

    def take(self, weights: Weights) -> None:
        for name, tensor in weights:
            self.parameters[name].copy_(self.slice(name, tensor))

    def strategy(self, name: str) -> None:
        self.take(weight_utils.safetensors_weights_iterator(self.files, False, name))

    def runai(self) -> None:
        """A GPU is fed from reused staging buffers, which a ring of single reads stands for."""
        with DistributedStreamer() as streamer:
            headers = prepare_request(streamer, self.files, None)
            tensors = [
                FileChunks.contiguous(number, self.files[number], start, sizes)
                for number, (start, _, sizes) in enumerate(headers)
            ]
            span = partition_for_rank(tensors, self.count, self.index).partition
            reads = [in_reads(number, part) for number, (part, _) in enumerate(span)]
            depth = RUNAI_NODE_DEPTH // self.count
            reader: FileStreamer = streamer.file_streamer
            reader.stream_files(
                reads, memory_limit=depth * RUNAI_READ, owned=False, ring_buffers=depth
            )
            for number, read, data in reader.get_chunks():
                device_file = self.device_files[reads[number].path]
                device_file.narrow(0, reads[number].offsets[read], data.numel()).copy_(
                    data.view(-1)
                )

    def fastsafetensors(self) -> None:
        """Without the clones and broadcasts, which a GPU does in its own memory."""
        mine = self.files[self.index :: self.count]
        buffers = iter(self.device_files[path].data_ptr() for path in mine)
        with patch.multiple(
            fastsafetensors_torch, cpu_malloc=lambda _: next(buffers), cpu_free=lambda _: None
        ):
            loader = ParallelLoader(
                None,
                mine,
                use_tqdm_on_load=False,
                nogds=True,
                borrowed_tensors=True,
                accumulate_resident=False,
            )
            for _ in loader.iterate_weights():
                pass
            loader.close()

    def runai_on_cpu(self) -> None:
        self.take(
            weight_utils.runai_safetensors_weights_iterator(self.files, False, self.count > 1)
        )

    def fastsafetensors_on_cpu(self) -> None:
        """vLLM's own iterator insists on CUDA."""
        group = torch.distributed.group.WORLD if self.count > 1 else None
        loader = ParallelLoader(group, self.files, use_tqdm_on_load=False, nogds=True)
        self.take(loader.iterate_weights())
        loader.close()

    def load(self, loader: str) -> float:
        ways: dict[str, Callable[[], None]] = {
            "safetensors": lambda: self.strategy("lazy"),
            "eager": lambda: self.strategy("eager"),
            "prefetch": lambda: self.strategy("prefetch"),
            "runai": self.runai,
            "fastsafetensors": self.fastsafetensors,
            "runai-on-cpu": self.runai_on_cpu,
            "fastsafetensors-on-cpu": self.fastsafetensors_on_cpu,
        }
        ways[loader]()
        end = time.monotonic()
        # vLLM does not wait for its prefetch, which would warm the next load.
        for thread in threading.enumerate():
            if "prefetch" in thread.name:
                thread.join()
        return end


def in_reads(number: int, tensors: FileChunks) -> FileChunks:
    """Adjacent tensors, cut where Run:ai cuts its reads."""
    start, end = tensors.offsets[0], tensors.offsets[-1] + tensors.sizes[-1]
    cuts = [start, *range(start - start % RUNAI_READ + RUNAI_READ, end, RUNAI_READ), end]
    return FileChunks(number, tensors.path, cuts[:-1], [b - a for a, b in pairwise(cuts)])


def main() -> None:
    model, meeting = Path(sys.argv[1]), sys.argv[4]
    index, count = map(int, sys.argv[2:4])
    torch.set_num_threads(1)
    if count > 1:
        os.environ["GLOO_SOCKET_IFNAME"] = "lo"
        # Run:ai distributes over gloo only if told to, and divides its depth by the group's size.
        os.environ["RUNAI_STREAMER_DIST"] = "1"
        os.environ["RUNAI_STREAMER_PROCESS_GROUP_SIZE"] = str(count)
        torch.distributed.init_process_group(
            "gloo", init_method=f"file://{meeting}", rank=index, world_size=count
        )
        # All that the prefetch asks of an engine's groups, to divide the files.
        weight_utils.get_world_group = lambda: SimpleNamespace(world_size=count, local_rank=index)
        weight_utils.get_node_count = lambda: 1
    serve(Rank(model, index, count).load)


if __name__ == "__main__":
    main()
