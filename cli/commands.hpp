// The commands, one per file. Each exits the process or throws.
#pragma once

#include "cli/options.hpp"

namespace conjux::cli {

[[noreturn]] void execute_run(const Options& options);
[[noreturn]] void execute_explain(const Options& options);
[[noreturn]] void execute_check(const Options& options);
[[noreturn]] void execute_simulate(const Options& options);
[[noreturn]] void execute_compare(const Options& options);
[[noreturn]] void execute_summarize(const Options& options);
[[noreturn]] void execute_script(const Options& options);

}  // namespace conjux::cli
