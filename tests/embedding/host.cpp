// Loads the shared object named by the argument, as R or Python loads a package, and runs its test.
#include <dlfcn.h>

#include <cstdio>

int main(int argc, char** argv) {
  void* const plugin = argc == 2 ? dlopen(argv[1], RTLD_NOW | RTLD_LOCAL) : nullptr;
  void* const entry = plugin != nullptr ? dlsym(plugin, "count_failures") : nullptr;
  if (entry == nullptr) {
    std::fprintf(stderr, "%s\n", argc == 2 ? dlerror() : "Usage: test_embedding PLUGIN");
    return 2;
  }
  const int failure_count = reinterpret_cast<int (*)()>(entry)();
  return dlclose(plugin) == 0 && failure_count == 0 ? 0 : 1;
}
