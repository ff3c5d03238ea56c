"""Writes a llama of SmolLM2-135M's shape, with random Q8_0 weights: speed does not depend on what a model knows."""

import sys

import gguf
import numpy as np

LAYERS, WIDTH, HIDDEN, HEADS, KEY_HEADS, VOCABULARY = 30, 576, 1536, 9, 3, 49152


def main() -> None:
    model = gguf.GGUFWriter(sys.argv[1], "llama")
    model.add_context_length(512)
    model.add_block_count(LAYERS)
    model.add_embedding_length(WIDTH)
    model.add_feed_forward_length(HIDDEN)
    model.add_head_count(HEADS)
    model.add_head_count_kv(KEY_HEADS)
    model.add_layer_norm_rms_eps(1e-5)
    model.add_vocab_size(VOCABULARY)
    model.add_tokenizer_model("no_vocab")

    keys = WIDTH // HEADS * KEY_HEADS
    attention = {"q": (WIDTH, WIDTH), "k": (keys, WIDTH), "v": (keys, WIDTH), "output": (WIDTH, WIDTH)}
    feed_forward = {"gate": (HIDDEN, WIDTH), "up": (HIDDEN, WIDTH), "down": (WIDTH, HIDDEN)}
    matrices, norms = {"token_embd": (VOCABULARY, WIDTH)}, ["output"]
    for layer in range(LAYERS):
        for part, shapes in (("attn", attention), ("ffn", feed_forward)):
            norms.append(f"blk.{layer}.{part}")
            matrices |= {f"blk.{layer}.{part}_{name}": shape for name, shape in shapes.items()}

    random, kind = np.random.default_rng(1), gguf.GGMLQuantizationType.Q8_0
    for name, shape in matrices.items():
        weights = 0.02 * random.standard_normal(shape, np.float32)
        model.add_tensor(f"{name}.weight", gguf.quantize(weights, kind), raw_dtype=kind)
    for name in norms:
        model.add_tensor(f"{name}_norm.weight", np.ones(WIDTH, np.float32))
    model.write_header_to_file()
    model.write_kv_data_to_file()
    model.write_tensors_to_file()


if __name__ == "__main__":
    main()
