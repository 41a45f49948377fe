// Terminal output, progress and signal handling.
#include "cli/console.hpp"

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <system_error>

#include "cli/progress_bar.hpp"

namespace conjux::cli {
namespace {

std::atomic<bool> is_interrupted = false;

std::atomic<int> stop_signal = 0;
std::atomic<double> stop_time_seconds = 0;

// A later signal kills the process. `timeout` and job schedulers deliver one request twice, to the process and to its
// group, so an immediate repetition is ignored.
void handle_stop_signal(int signal) {
  constexpr double kRepetitionSeconds = 0.1;
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  const double seconds = static_cast<double>(now.tv_sec) + 1e-9 * static_cast<double>(now.tv_nsec);
  if (double unset = 0; stop_time_seconds.compare_exchange_strong(unset, seconds)) {
    stop_signal = signal;
    is_interrupted = true;
  } else if (seconds - stop_time_seconds > kRepetitionSeconds) {
    std::signal(signal, SIG_DFL);
    std::raise(signal);
  }
}

// An MCMC result already reports its seed and any interruption. This adds both for other methods that use draws.
void add_sampling_notes(Posterior& posterior, const Settings& settings) {
  const bool uses_draws =
      settings.want_draws || std::ranges::any_of(posterior.estimators, &Estimator::simulated) ||
      std::ranges::any_of(posterior.variables, [](const Marginal& m) { return m.sampling.has_value(); });
  if (posterior.method == Method::Mcmc || !uses_draws) return;
  if (is_interrupted) posterior.notes.emplace_back("The run was stopped early; these are the draws completed so far.");
  posterior.notes.push_back("To reproduce these draws, pass --seed " + std::to_string(settings.seed) + ".");
}

}  // namespace

void print(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0) {
    throw Error("cannot write to standard output: " + std::generic_category().message(errno));
  }
}

void print_to_stderr(std::string_view text) { std::fwrite(text.data(), 1, text.size(), stderr); }

void print_warning(std::string_view text) { print_to_stderr(format_paragraph("warning: ", text)); }

void run_with_progress(Settings settings, const std::function<void(const Settings&)>& task) {
  ProgressBar bar;
  settings.progress = [&bar](std::string_view stage, double completed_fraction) {
    bar.update(stage, completed_fraction);
  };
  settings.stop = &is_interrupted;
  for (const int signal : {SIGINT, SIGTERM}) std::signal(signal, handle_stop_signal);
  task(settings);
}

Posterior infer_with_progress(const Settings& settings, const std::function<Posterior(const Settings&)>& task) {
  Posterior posterior;
  run_with_progress(settings, [&](const Settings& run_settings) { posterior = task(run_settings); });
  add_sampling_notes(posterior, settings);
  return posterior;
}

ExitStatus print_result(Posterior& posterior, const Options& options, std::span<const std::string> printed_warnings,
                        std::string (*format_text)(const Posterior&)) {
  const std::string warnings = format_warnings(posterior);
  if (options.json) {
    posterior.warnings.insert(posterior.warnings.begin(), printed_warnings.begin(), printed_warnings.end());
    print(run_json(posterior));
  } else if (options.writes_draws_to_stdout() || !options.settings.summarise) {
    print_to_stderr(format_text(posterior));
  } else {
    print(format_text(posterior));
  }
  print_to_stderr(warnings);
  return posterior.trustworthy ? ExitStatus::Success : ExitStatus::DiagnosticsFailed;
}

void exit_process(ExitStatus status) {
  constexpr int kSignalStatusOffset = 128;
  std::_Exit(stop_signal != 0 ? kSignalStatusOffset + stop_signal : static_cast<int>(status));
}

}  // namespace conjux::cli
