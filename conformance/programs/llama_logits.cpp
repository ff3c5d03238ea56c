// usage: llama_logits FOLDER MODEL...
// Runs each FOLDER/MODEL.gguf on llama.cpp's CPU back end and with its layers split over all GPUs, and compares the
// logits.
#include <llama.h>

#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

constexpr int kPromptTokens = 24, kLaterTokens = 8;
// Of the mean squared error, relative to the logits' mean square. The GPU's products round to half precision.
constexpr double kTolerance = 1e-4;

void require(bool holds, const char* what) {
  if (holds) return;
  std::printf("could not %s\n", what);
  std::exit(1);
}

// The logits after a prompt, and after each of some tokens that follow it singly, which takes other kernels and graphs.
std::vector<float> logits(const std::string& path, std::vector<ggml_backend_dev_t> gpus) {
  llama_model_params model_options = llama_model_default_params();
  std::vector<float> equal_shares(llama_max_devices(), 1);
  model_options.n_gpu_layers = gpus.empty() ? 0 : 999;
  model_options.split_mode = LLAMA_SPLIT_MODE_LAYER;
  model_options.tensor_split = equal_shares.data();
  gpus.push_back(nullptr);
  model_options.devices = gpus.data();
  llama_model* model = llama_model_load_from_file(path.c_str(), model_options);
  require(model, "load the model");
  llama_context_params options = llama_context_default_params();
  options.n_ctx = 256;
  options.n_threads = options.n_threads_batch = 1;
  llama_context* context = llama_init_from_model(model, options);
  require(context, "make a context");

  int vocabulary = llama_vocab_n_tokens(llama_model_get_vocab(model));
  std::vector<llama_token> tokens;
  for (int i = 0; i < kPromptTokens + kLaterTokens; i++) tokens.push_back((i * 37 + 11) % vocabulary);
  std::vector<float> all;
  for (size_t at = 0, count = kPromptTokens; at < tokens.size(); at += count, count = 1) {
    require(llama_decode(context, llama_batch_get_one(&tokens[at], count)) == 0, "decode");
    const float* last = llama_get_logits_ith(context, -1);
    all.insert(all.end(), last, last + vocabulary);
  }
  llama_free(context);
  llama_model_free(model);
  return all;
}

int main(int argc, char** argv) {
  llama_log_set(
      [](ggml_log_level level, const char* text, void*) {
        if (level == GGML_LOG_LEVEL_ERROR) std::fputs(text, stderr);
      },
      nullptr);
  ggml_backend_load_all();
  std::vector<ggml_backend_dev_t> gpus;
  for (size_t i = 0; i < ggml_backend_dev_count(); i++)
    if (std::string(ggml_backend_dev_name(ggml_backend_dev_get(i))).rfind("ROCm", 0) == 0)
      gpus.push_back(ggml_backend_dev_get(i));
  require(!gpus.empty(), "find a GPU");

  bool failed = false;
  for (int i = 2; i < argc; i++) {
    std::string path = std::string(argv[1]) + "/" + argv[i] + ".gguf";
    std::vector<float> want = logits(path, {}), got = logits(path, gpus);
    double error = 0, size = 0;
    for (size_t at = 0; at < want.size(); at++)
      error += (got[at] - want[at]) * (got[at] - want[at]), size += want[at] * want[at];
    bool passed = error / size < kTolerance;
    std::printf("relative squared error on %zu GPUs: %.2g\n%s %s\n", gpus.size(), error / size,
                passed ? "PASS" : "FAIL", argv[i]);
    failed |= !passed;
  }
  return failed;
}
