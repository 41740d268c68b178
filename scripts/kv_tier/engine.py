"""vLLM's engine core, over workers that build the model on the meta device and compute nothing."""

import contextlib
import shutil
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import torch
from vllm import SamplingParams
from vllm.config import KVTransferConfig, VllmConfig, set_current_vllm_config
from vllm.distributed.kv_transfer.kv_connector.v1.offloading.common import OffloadingWorkerMetadata
from vllm.engine.arg_utils import EngineArgs
from vllm.model_executor.model_loader.utils import initialize_model
from vllm.platforms import current_platform
from vllm.usage.usage_lib import UsageContext
from vllm.utils.torch_utils import set_default_torch_dtype
from vllm.v1.engine.core import EngineCore
from vllm.v1.outputs import KVConnectorOutput, ModelRunnerOutput
from vllm.v1.request import Request
from vllm.v1.worker.gpu.attn_utils import get_kv_cache_layer_configs
from vllm.v1.worker.worker_base import WorkerBase
from vllm.v1.worker.workspace import init_workspace_manager

from benchlib.common import GIB
from kv_tier import no_gpu
from kv_tier.cases import Case

GPU_BLOCK_TOKENS = 64


class MetaExecutor:
    """Tells the engine what the workers would about the KV cache, and does nothing else."""

    def __init__(self, config: VllmConfig) -> None:
        self.vllm_config = config
        self.ranks = config.parallel_config.world_size
        no_gpu.join_ranks(self.ranks)
        meta = torch.device("meta")
        init_workspace_manager(meta)
        dtype = config.model_config.dtype
        with set_current_vllm_config(config), set_default_torch_dtype(dtype), meta:
            initialize_model(config)
            current_platform.update_block_size_for_backend(config)

    def get_kv_cache_layer_configs(self) -> list[object]:
        with set_current_vllm_config(self.vllm_config):
            return [get_kv_cache_layer_configs(self.vllm_config) for _ in range(self.ranks)]

    def get_supported_kv_cache_layouts(self) -> list[object]:
        with set_current_vllm_config(self.vllm_config):
            return [WorkerBase.get_supported_kv_cache_layouts(self)] * self.ranks

    def determine_available_memory(self) -> list[int]:
        return [40 * GIB] * self.ranks

    def __getattr__(self, name: str) -> Callable[..., list[object]]:
        return lambda *args, **kwargs: []


class Engine:
    def __init__(self, case: Case, folder: Path, cpu_bytes: int) -> None:
        case.write_config(folder)
        tier = {"type": "fs", "root_dir": str(folder), "n_read_threads": 16, "n_write_threads": 16}
        args = EngineArgs(
            model=str(folder),
            tensor_parallel_size=case.ranks,
            kv_cache_dtype=case.kv_cache_dtype,
            # A file cannot be smaller than the GPU's block.
            block_size=case.block_tokens if case.block_tokens < GPU_BLOCK_TOKENS else None,
            kv_transfer_config=KVTransferConfig(
                kv_connector="OffloadingConnector",
                kv_role="kv_both",
                kv_connector_extra_config={
                    "spec_name": "TieringOffloadingSpec",
                    "cpu_bytes_to_use": cpu_bytes,
                    "block_size": case.block_tokens,
                    "secondary_tiers": [tier],
                },
            ),
            # The rest turns off what needs a tokenizer or a real worker.
            skip_tokenizer_init=True,
            language_model_only=True,
            enforce_eager=True,
            async_scheduling=False,
            enable_extensible_kv_cache=False,
        )
        self.ranks = case.ranks
        config = args.create_engine_config(UsageContext.OPENAI_API_SERVER)
        self.core = EngineCore(config, MetaExecutor, collect_stats=False)
        self.scheduler = self.core.scheduler
        (self.tier,) = self.scheduler.connector.connector_scheduler.manager.secondary_tiers

    def bytes_per_token(self) -> int:
        """Over all layers and ranks, without padding. Ranks that share a copy count once."""
        specs = [
            spec
            for group in self.scheduler.kv_cache_config.kv_cache_groups
            for spec in group.kv_cache_specs.values()
        ]
        copies = 1 if self.tier.file_mapper.fields.get("replicated_layout") else self.ranks
        return copies * sum(spec.unpadded_page_size_bytes // spec.block_size for spec in specs)

    def serve(self, prompt: list[int]) -> None:
        """Steps the scheduler through one request, as if the GPUs did everything at once."""
        name = str(time.monotonic_ns())
        sampling = SamplingParams(max_tokens=1)
        request = Request(name, prompt, sampling, None, block_hasher=self.core.request_block_hasher)
        self.scheduler.add_request(request)
        while self.scheduler.has_requests():
            step = self.scheduler.schedule()
            jobs = step.kv_connector_metadata
            done = dict.fromkeys([*jobs.load_jobs, *jobs.store_jobs], self.ranks)
            ran = list(step.num_scheduled_tokens)
            sampled = [0] if request.num_computed_tokens >= len(prompt) else []
            output = ModelRunnerOutput(
                req_ids=ran,
                sampled_token_ids=[sampled for _ in ran],
                kv_connector_output=KVConnectorOutput(
                    finished_recving={job.req_id for job in jobs.load_jobs.values()},
                    kv_connector_worker_meta=OffloadingWorkerMetadata(completed_jobs=done),
                ),
            )
            self.scheduler.update_from_output(step, output)
            time.sleep(0.001)

    def forget(self) -> None:
        """Empties the GPU's and the CPU's caches, so that only files can give a hit."""
        if not self.scheduler.reset_prefix_cache(reset_connector=True):
            raise SystemExit("vLLM kept its prefix cache")
        # The reset ends with the next step.
        self.serve([0])


@contextlib.contextmanager
def running(case: Case, folder: Path, cpu_bytes: int) -> Iterator[Engine]:
    """An engine with its tier in a new `folder`, which goes when the engine does."""
    with contextlib.ExitStack() as stack:
        folder.mkdir()
        stack.callback(shutil.rmtree, folder)
        engine = Engine(case, folder, cpu_bytes)
        stack.callback(engine.scheduler.shutdown)
        yield engine
