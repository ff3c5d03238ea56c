// The `main` of every test program.
//
//   program                  runs every case
//   program NAME 'f32_*'     runs those that match
//   program --list
#pragma once
#include <fnmatch.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstring>

#include "compare.h"

namespace host {

struct Case {
  const char* name;
  void (*run)();
  bool only_when_named = false;
};

inline std::vector<Case> cases;

struct Registration {
  explicit Registration(Case entry) { cases.push_back(entry); }
};

inline bool run_case(const Case& entry) {
  mismatches.clear();
  entry.run();
  for (auto& [what, count] : mismatches) std::printf("  %u wrong: %s\n", count, what.c_str());
  std::printf("%s %s\n", mismatches.empty() ? "ok" : "FAILED", entry.name);
  return mismatches.empty();
}

// A crash, a hang or a sticky error costs one case: a new process takes over at the next.
// Returns how many passed.
inline size_t run_in_workers(const std::vector<Case>& chosen, bool& clean_exit) {
  constexpr int kSecondsPerCase = 120;
  struct Progress {
    size_t next, passed;
  };
  auto* progress =
      (Progress*)mmap(nullptr, sizeof(Progress), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  while (progress->next < chosen.size()) {
    if (fork() == 0) {
      for (; progress->next < chosen.size(); progress->next++) {
        alarm(kSecondsPerCase);
        progress->passed += run_case(chosen[progress->next]);
      }
      std::exit(0);
    }
    int status;
    wait(&status);
    if (WIFSIGNALED(status))
      std::printf("  %s\n", WTERMSIG(status) == SIGALRM ? "timed out" : strsignal(WTERMSIG(status)));
    if (progress->next < chosen.size())
      std::printf("FAILED %s\n", chosen[progress->next++].name);
    else
      clean_exit = status == 0;
  }
  return progress->passed;
}

}  // namespace host

int main(int argc, char** argv) {
  using namespace host;
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  if (argc == 2 && !std::strcmp(argv[1], "--list")) {
    for (const Case& entry : cases) std::puts(entry.name);
    return 0;
  }
  std::vector<Case> chosen;
  for (const Case& entry : cases) {
    auto selects = [&](const char* pattern) {
      return entry.only_when_named ? !std::strcmp(pattern, entry.name) : !fnmatch(pattern, entry.name, 0);
    };
    if (argc == 1 ? selects("*") : std::any_of(argv + 1, argv + argc, selects)) chosen.push_back(entry);
  }
  if (chosen.empty()) {
    std::fputs("no case matches; --list names them\n", stderr);
    return 2;
  }
  // A single case runs in this process, where a debugger finds it.
  bool clean_exit = true;
  size_t passed = chosen.size() == 1 ? run_case(chosen[0]) : run_in_workers(chosen, clean_exit);
  std::printf("%zu passed, %zu failed\n", passed, chosen.size() - passed);
  return passed == chosen.size() && clean_exit ? 0 : 1;
}
