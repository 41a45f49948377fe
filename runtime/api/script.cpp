// Runs a JAGS command script. Commands are only recorded; sampling is deferred until `coda` requests the draws.
#include "lang/script.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "runtime/api/conjux.hpp"
#include "runtime/api/monitors.hpp"

namespace conjux {
namespace {

namespace fs = std::filesystem;
using script::Command;
using script::CommandKind;

constexpr std::size_t kMaxScriptDepth = 16;
constexpr std::int64_t kMaxChains = 10'000;

// The state from `compile` until the model is cleared.
struct CompiledState {
  Data data;
  std::vector<DataSet> inits;  // one per chain
  std::optional<std::uint64_t> seed;
  std::optional<BoundModel> bound_model;
  std::size_t iteration = 0;
  std::vector<Monitor> monitors;
  std::optional<Draws> draws;  // cached until a command invalidates them
};

class ScriptRunner {
 public:
  explicit ScriptRunner(const ScriptSettings& settings) : settings_(settings) {}

  void run_file(const fs::path& path) {
    input_paths_.push_back(path);
    const script::Script parsed = script::parse_script(read_source(path));
    sources_.push_back(parsed.source);
    ++depth_;
    for (const Command& command : parsed.commands) {
      if (!has_exited_) execute_command(command);
    }
    if (--depth_ == 0 && !has_written_)
      emit_warning(fmt::format("{}: no 'coda' command, so nothing was sampled", path.string()));
  }

 private:
  void execute_command(const Command& command) {
    switch (command.kind) {
      case CommandKind::ModelIn:
        model_ = read_model(directory_ / command.name);
        std::ranges::copy(files_of(model_), std::back_inserter(input_paths_));
        return compiled_.reset();
      case CommandKind::ModelClear:
        model_.reset();
        return compiled_.reset();
      case CommandKind::DataIn:
        return data_files_.push_back(input_paths_.emplace_back(directory_ / command.name));
      case CommandKind::DataClear:
        return data_files_.clear();
      case CommandKind::Compile:
        return compile_model(command);
      case CommandKind::ParametersIn:
        return read_parameters(command);
      case CommandKind::Initialize:
      case CommandKind::Adapt:
      case CommandKind::Update:
        return advance_iterations(command);
      case CommandKind::Monitor:
        return set_monitor(command);
      case CommandKind::MonitorClear:
        return clear_monitor(command);
      case CommandKind::Coda:
        return write_coda(command);
      case CommandKind::Cd:
        directory_ /= command.name;
        return;
      case CommandKind::Run:
        if (depth_ == kMaxScriptDepth) throw Error(command.span, "the 'run' commands exceed the maximum nesting depth");
        return run_file(directory_ / command.name);
      case CommandKind::Exit:
        has_exited_ = true;
        return;
      case CommandKind::DataTo:
      case CommandKind::ParametersTo:
      case CommandKind::SamplersTo:
        return emit_warning(fmt::format("{}: Conjux skips this command, so '{}' is not written",
                                        command.span.format_location(), command.name));
      // These choose among JAGS's samplers, or only print.
      case CommandKind::Load:
      case CommandKind::Unload:
      case CommandKind::SetFactory:
      case CommandKind::ListModules:
      case CommandKind::ListFactories:
      case CommandKind::Pwd:
      case CommandKind::Dir:
        return;
    }
  }

  void emit_warning(std::string_view text) const {
    if (settings_.warn) settings_.warn(text);
  }

  CompiledState& require_compiled(const Command& command) {
    if (!compiled_) throw Error(command.span, "no model is compiled", "Put 'model in FILE' and 'compile' before this.");
    return *compiled_;
  }

  void compile_model(const Command& command) {
    if (!model_) throw Error(command.span, "there is no model to compile", "Put 'model in FILE' before this.");
    if (command.chain_count > kMaxChains)
      throw Error(command.span, fmt::format("the number of chains must be at most {}", kMaxChains));
    compiled_ = CompiledState{.data = gather_data(model_, {.files = data_files_, .order = settings_.order}),
                              .inits = std::vector<DataSet>(static_cast<std::size_t>(command.chain_count)),
                              .seed = settings_.seed};
    for (const std::string& warning : compiled_->data.warnings) emit_warning(warning);
  }

  void read_parameters(const Command& command) {
    CompiledState& state = require_compiled(command);
    std::span<DataSet> chains = state.inits;
    if (command.chain) {
      const auto chain = static_cast<std::size_t>(*command.chain);
      if (chain > chains.size()) {
        throw Error(command.span, fmt::format("there is no chain {}", chain),
                    fmt::format("Write 'compile, nchains({})'.", chain));
      }
      chains = chains.subspan(chain - 1, 1);
    }
    const Inits inits = read_inits(model_, input_paths_.emplace_back(directory_ / command.name), settings_.order);
    for (const std::string& warning : inits.warnings) emit_warning(warning);
    for (DataSet& chain : chains) {
      for (const auto& [name, array] : inits.arrays) chain[name] = array;
    }
    if (!state.seed) state.seed = inits.seed;
  }

  // Binding is deferred until here, because a data block needs the seed that comes with the initial values.
  void advance_iterations(const Command& command) {
    CompiledState& state = require_compiled(command);
    if (!state.seed) state.seed = fresh_seed();
    if (!state.bound_model) state.bound_model.emplace(model_, state.data, *state.seed);
    state.iteration += static_cast<std::size_t>(command.iteration_count);
    state.draws.reset();
  }

  static auto make_monitor_matcher(const Command& command) {
    return [&command](const Monitor& monitor) {
      const Command& other = monitor.command;
      return other.name == command.name && other.indices == command.indices && other.type == command.type;
    };
  }

  void set_monitor(const Command& command) {
    CompiledState& state = require_compiled(command);
    if (command.name == "pD" || command.name == "popt") {
      return emit_warning(fmt::format("{}: Conjux skips this monitor; 'conjux run --dic' gives the penalty",
                                      command.span.format_location()));
    }
    if (command.type != "trace" && command.type != "mean" && command.type != "variance") {
      throw Error(command.span, fmt::format("unknown type of monitor '{}'", command.type),
                  "Use trace, mean or variance.");
    }
    if (std::ranges::any_of(state.monitors, make_monitor_matcher(command))) return;
    state.monitors.push_back({command, {state.iteration + 1, static_cast<std::size_t>(command.thin)}});
  }

  void clear_monitor(const Command& command) {
    CompiledState& state = require_compiled(command);
    if (std::erase_if(state.monitors, make_monitor_matcher(command)) > 0) state.draws.reset();
  }

  void write_coda(const Command& command) {
    CompiledState& state = require_compiled(command);
    std::vector<Monitor> active_monitors = state.monitors;
    std::erase_if(active_monitors, [&](const Monitor& monitor) { return monitor.schedule.first > state.iteration; });
    std::vector<Monitor> selected_monitors = active_monitors;
    std::erase_if(selected_monitors, [&](const Monitor& monitor) {
      return command.name != "*" && (monitor.command.name != command.name ||
                                     (!command.indices.empty() && monitor.command.indices != command.indices));
    });
    if (selected_monitors.empty()) {
      throw Error(command.span, "there are no draws to write", "Put 'monitor NAME' and then 'update N' before this.");
    }
    Outputs outputs(input_paths_);
    MonitorFiles files(outputs, std::move(selected_monitors), (directory_ / command.stem).string(), state.inits.size());
    const IterationSchedule schedule = compute_common_schedule(active_monitors);
    if (!state.draws) state.draws = sample_draws(state, active_monitors, schedule);
    files.write(*state.draws, schedule);
    outputs.commit();
    has_written_ = true;
  }

  [[nodiscard]] Draws sample_draws(const CompiledState& state, std::span<const Monitor> monitors,
                                   IterationSchedule schedule) const {
    Settings run_settings{.chains = state.inits.size(),
                          .draws = schedule.count_draws_until(state.iteration),
                          .thin = schedule.thin,
                          .seed = *state.seed,
                          .inits = state.inits,
                          .want_draws = true};
    // A burn-in that was chosen for JAGS may be too short for these samplers to adapt.
    run_settings.warmup = std::max(run_settings.warmup, schedule.first - 1);
    for (const Monitor& monitor : monitors) {
      if (std::ranges::count(run_settings.monitor, monitor.command.name) == 0)
        run_settings.monitor.push_back(monitor.command.name);
    }
    return (settings_.run ? settings_.run(*state.bound_model, run_settings) : state.bound_model->run(run_settings))
        .draws;
  }

  const ScriptSettings& settings_;
  std::vector<std::shared_ptr<const Source>> sources_;  // the monitors' spans point into these
  std::vector<fs::path> input_paths_;
  fs::path directory_;
  std::size_t depth_ = 0;
  bool has_exited_ = false;
  bool has_written_ = false;
  ParsedModel model_;
  std::vector<fs::path> data_files_;
  std::optional<CompiledState> compiled_;
};

}  // namespace

void run_script(const fs::path& path, const ScriptSettings& settings) { ScriptRunner(settings).run_file(path); }

}  // namespace conjux
