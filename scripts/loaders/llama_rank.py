"""Loads a GGUF through libllama, whose programs would add a context and a warm-up to the time."""

import ctypes
import os
import sys
import time
from pathlib import Path

from .ranks import serve

FLAGS = "vocab_only mmap direct_io mlock check_tensors extra_buffer_types no_host no_alloc"


class Parameters(ctypes.Structure):
    """`llama_model_params` of the pinned build: 64 bytes that stay as they are, then the flags."""

    _fields_ = [("others", ctypes.c_uint64 * 8), *((name, ctypes.c_bool) for name in FLAGS.split())]


def main() -> None:
    llama = ctypes.CDLL(str(Path(os.environ["LLAMA_CPP_ENV"], "lib", "libllama.so")))
    llama.llama_model_default_params.restype = Parameters
    llama.llama_model_load_from_file.argtypes = [ctypes.c_char_p, Parameters]
    llama.llama_model_load_from_file.restype = ctypes.c_void_p
    llama.llama_model_free.argtypes = [ctypes.c_void_p]
    llama.llama_backend_init()

    def load(loader: str) -> float:
        parameters = llama.llama_model_default_params()
        parameters.mmap = loader == "llama-mmap"
        parameters.direct_io = loader == "llama-dio"
        model = llama.llama_model_load_from_file(os.fsencode(sys.argv[1]), parameters)
        end = time.monotonic()
        if not model:
            raise SystemExit(f"llama.cpp could not load {sys.argv[1]}")
        llama.llama_model_free(model)
        return end

    serve(load)


if __name__ == "__main__":
    main()
