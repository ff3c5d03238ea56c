"""The software under test."""

from ..client import Client
from .llama import LlamaModels, LlamaOperations
from .python import Tinygrad, Triton
from .rocm import Rocblas, Rocprim, Rocrand

CLIENTS: dict[str, Client] = {
    client.name: client
    for client in (Triton(), Tinygrad(), Rocrand(), Rocprim(), Rocblas(), LlamaOperations(), LlamaModels())
}
