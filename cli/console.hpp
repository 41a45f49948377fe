// Terminal handling: output, warnings, progress, signals and process exit.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>

#include "cli/options.hpp"

namespace conjux::cli {

// Throws Error if the write to standard output fails.
void print(std::string_view text);
void print_to_stderr(std::string_view text);
void print_warning(std::string_view text);

// Runs `task` with a progress bar. The first SIGINT or SIGTERM requests a stop, and the second kills the process.
void run_with_progress(Settings settings, const std::function<void(const Settings&)>& task);
// The same, and adds notes on the seed and on any interruption to the posterior.
Posterior infer_with_progress(const Settings& settings, const std::function<Posterior(const Settings&)>& task);

// Prints `posterior` and returns its exit status. JSON output also lists `printed_warnings`.
ExitStatus print_result(Posterior& posterior, const Options& options,
                        std::span<const std::string> printed_warnings = {},
                        std::string (*format_text)(const Posterior&) = run_text);

// Exits without running destructors, which are slow for a large model. After a stop request, the exit status is 128
// plus the signal's number.
[[noreturn]] void exit_process(ExitStatus status);

}  // namespace conjux::cli
