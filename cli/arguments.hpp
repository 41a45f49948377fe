// Parses the command-line arguments into a command and its options.
#pragma once

#include "cli/options.hpp"

namespace conjux::cli {

struct Invocation {
  void (*command)(const Options&) = nullptr;
  Options options;
};

// Exits the process after --help, --version or a usage error.
Invocation parse_arguments(int argc, char** argv);

}  // namespace conjux::cli
