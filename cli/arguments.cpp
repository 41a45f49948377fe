// The commands and their options. This is the only file that includes CLI11, which is slow to compile.
#include "cli/arguments.hpp"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <charconv>
#include <cmath>
#include <limits>

#include "cli/commands.hpp"
#include "cli/console.hpp"

namespace conjux::cli {
namespace {

constexpr std::uint64_t kMaxChains = 10'000;
constexpr std::uint64_t kMaxThreads = 1024;
constexpr std::uint64_t kMaxIterations = 2'000'000'000;

template <typename Number>
std::optional<Number> parse_decimal(const std::string& text) {
  Number value{};
  const auto [end, error_code] = std::from_chars(text.data(), text.data() + text.size(), value);
  return error_code == std::errc() && end == text.data() + text.size() ? std::optional(value) : std::nullopt;
}

// Also accepts 1e6. CLI11's conversion would parse 010 as octal.
std::optional<std::uint64_t> parse_unsigned_integer(const std::string& text) {
  if (const auto digits = parse_decimal<std::uint64_t>(text)) return digits;
  const double value = parse_decimal<double>(text).value_or(-1);
  const bool is_exact = value >= 0 && value < 0x1p53 && value == std::floor(value);
  return is_exact ? std::optional(static_cast<std::uint64_t>(value)) : std::nullopt;
}

// Splits `list` at commas outside brackets: "a,Sigma[1,2]" contains two names.
void append_monitor_names(const std::string& list, std::vector<std::string>& names) {
  std::string name;
  int depth = 0;
  for (const char c : list + ',') {
    depth += c == '[' ? 1 : c == ']' ? -1 : 0;
    if (c != ',' || depth != 0) {
      name += c;
      continue;
    }
    const std::size_t first = name.find_first_not_of(' ');
    if (first == std::string::npos) throw CLI::ValidationError("--monitor has an empty name in '" + list + "'");
    names.push_back(name.substr(first, name.find_last_not_of(' ') + 1 - first));
    name.clear();
  }
  if (depth != 0) throw CLI::ValidationError("--monitor has unmatched brackets in '" + list + "'");
}

// Declares the options of one command, in groups that commands share.
class OptionBuilder {
 public:
  OptionBuilder(CLI::App& app, Options& options) : app_(app), options_(options), settings_(options.settings) {}

  OptionBuilder& add_file_argument(const std::string& name, const std::string& help) {
    add_option(name, "", help, [&o = options_](const std::string& path) { o.files.emplace_back(path); })->required();
    return *this;
  }

  OptionBuilder& add_file_list_argument(const std::string& name, const std::string& help) {
    add_repeatable_option(name, "", help, [&o = options_](const std::string& path) { o.files.emplace_back(path); })
        ->allow_extra_args()
        ->required();
    return *this;
  }

  OptionBuilder& add_model_options() {
    add_file_argument("MODEL", "A .cjx file, or a JAGS or BUGS model");
    return add_data_options();
  }

  OptionBuilder& add_data_options() {
    DataSources& sources = options_.data;
    add_repeatable_option("--data", "FILE", "A table, JSON, an R dump or WinBUGS data; repeatable",
                          [&sources](const std::string& path) { sources.files.emplace_back(path); });
    add_repeatable_option("--set", "NAME=VALUE", "One data value, such as n=16 or x=[1,2]; repeatable",
                          [&sources](const std::string& text) {
                            if (text.find('=') == std::string::npos)
                              throw CLI::ValidationError("--set takes NAME=VALUE, not '" + text + "'");
                            sources.settings.push_back(text);
                          });
    return add_array_order_option().add_seed_option().add_json_flag();
  }

  OptionBuilder& add_array_order_option() {
    add_enum_option("--array-order", "row or column: how a list(...) file fills its arrays", options_.data.order,
                    {{"row", ArrayOrder::RowMajor}, {"column", ArrayOrder::ColumnMajor}});
    return *this;
  }

  OptionBuilder& add_seed_option() {
    add_integer_option("--seed", "Random seed (default: chosen at random, and printed)", options_.seed, 0,
                       std::numeric_limits<std::uint64_t>::max());
    return *this;
  }

  OptionBuilder& add_json_flag() { return add_flag("--json", "Print the result as one JSON object", options_.json); }

  OptionBuilder& add_method_options() {
    add_enum_option("--method", "auto (the default), exact, gibbs, laplace, moments or nuts", settings_.approach,
                    {{"auto", Approach::Auto},
                     {"exact", Approach::Exact},
                     {"gibbs", Approach::Gibbs},
                     {"laplace", Approach::Laplace},
                     {"moments", Approach::Moments},
                     {"nuts", Approach::Nuts}});
    return add_flag("--raw-labels", "Do not relabel mixture components to undo label switching", settings_.raw_labels);
  }

  OptionBuilder& add_monitor_option() {
    add_repeatable_option("--monitor", "NAMES", "Variables to report, such as a,b,Sigma[1,2]; repeatable",
                          [&s = settings_](const std::string& list) { append_monitor_names(list, s.monitor); });
    return *this;
  }

  OptionBuilder& add_draw_options() {
    return add_chain_options().add_monitor_option().add_no_summary_flag().add_threads_option();
  }

  OptionBuilder& add_chain_options() {
    add_integer_option("--chains", "Chains (default: 4)", settings_.chains, 1, kMaxChains);
    add_integer_option("--draws", "Draws to keep from each chain", settings_.draws, 1, kMaxIterations);
    return *this;
  }

  OptionBuilder& add_run_length_options() {
    add_integer_option("--warmup", "Iterations to discard from each chain (default: 1000)", settings_.warmup, 0,
                       kMaxIterations);
    add_integer_option("--thin", "Keep one iteration in N", settings_.thin, 1, kMaxIterations);
    add_option("--budget", "SECONDS", "Without --draws, the time limit for convergence (default: 60)",
               [&s = settings_](const std::string& text) {
                 s.budget_seconds = parse_decimal<double>(text).value_or(0);
                 if (!std::isfinite(s.budget_seconds) || s.budget_seconds <= 0) {
                   throw CLI::ValidationError("--budget takes a positive number of seconds, not '" + text + "'");
                 }
               });
    return *this;
  }

  OptionBuilder& add_sampling_options() {
    add_run_length_options();
    add_integer_option("--chain", "Run only this chain, for 'summarize' to merge", settings_.only_chain, 1, kMaxChains)
        ->needs("--draws");
    add_repeatable_option("--inits", "FILE", "Initial values; repeatable, one file per chain",
                          [&o = options_](const std::string& path) { o.init_paths.emplace_back(path); });
    return add_flag("--dic", "Report the deviance information criterion", settings_.dic);
  }

  OptionBuilder& add_no_summary_flag() {
    app_.add_flag_callback(
        "--no-summary", [&s = settings_] { s.summarise = false; }, "Draws only: no summary and no diagnostics");
    return *this;
  }

  OptionBuilder& add_threads_option() {
    add_integer_option("--threads", "Threads (default: one per core, at most one per chain)", options_.thread_count, 1,
                       kMaxThreads);
    return *this;
  }

  OptionBuilder& add_output_options() {
    DrawPaths& paths = options_.draw_paths;
    add_option("--output", "FILE", "Write the draws as one CSV file; - is standard output",
               [&paths](const std::string& path) { paths.csv = path == "-" ? "/dev/stdout" : path; });
    add_option("--coda", "STEM", "Write STEMindex.txt and STEMchain1.txt onwards",
               [&paths](const std::string& stem) { paths.coda_stem = stem; });
    add_option("--stan-csv", "STEM", "Write STEM-1.csv onwards, as CmdStan does",
               [&paths](const std::string& stem) { paths.stan_stem = stem; });
    return *this;
  }

  OptionBuilder& add_prediction_and_report_options() {
    add_option("--predict", "FILE", "Predict the response y in the rows of a data file, as y_new",
               [&o = options_](const std::string& path) { o.prediction_data_path = path; });
    add_option("--report", "FILE", "Write one HTML page with the derivation, tables and plots",
               [&o = options_](const std::string& path) {
                 if (path == "-") throw CLI::ValidationError("--report takes the name of a file");
                 o.report_path = path;
               })
        ->excludes("--no-summary");
    return add_flag("--predictive", "Posterior predictive draws of each observed variable y, as y_rep",
                    options_.posterior_predictive);
  }

  OptionBuilder& add_flag(const std::string& name, const std::string& help, bool& target) {
    app_.add_flag_callback(name, [&target] { target = true; }, help);
    return *this;
  }

 private:
  using ValueHandler = std::function<void(const std::string&)>;

  CLI::Option* add_option(const std::string& name, const std::string& type_name, const std::string& help,
                          const ValueHandler& handle_value) {
    const auto handle_values = [handle_value](const CLI::results_t& texts) {
      std::ranges::for_each(texts, handle_value);
      return true;
    };
    return app_.add_option(name, CLI::callback_t(handle_values), help)->type_name(type_name);
  }

  CLI::Option* add_repeatable_option(const std::string& name, const std::string& type_name, const std::string& help,
                                     const ValueHandler& handle_value) {
    return add_option(name, type_name, help, handle_value)->take_all();
  }

  template <typename Target>
  CLI::Option* add_integer_option(const std::string& name, const std::string& help, Target& target,
                                  std::uint64_t minimum, std::uint64_t maximum) {
    return add_option(name, "N", help, [=, &target](const std::string& text) {
      const std::optional<std::uint64_t> value = parse_unsigned_integer(text);
      if (!value || *value < minimum || *value > maximum) {
        throw CLI::ValidationError(name + " takes an integer from " + std::to_string(minimum) + " to " +
                                   std::to_string(maximum) + ", not '" + text + "'");
      }
      target = *value;
    });
  }

  template <typename Value>
  void add_enum_option(const std::string& name, const std::string& help, Value& target,
                       const std::vector<std::pair<std::string, Value>>& choices) {
    add_option(name, "WORD", help, [=, &target](const std::string& text) {
      std::vector<std::string> choice_names;
      for (const auto& [choice_name, value] : choices) {
        if (choice_name == text) target = value;
        choice_names.push_back(choice_name);
      }
      if (std::ranges::count(choice_names, text) == 0) {
        throw CLI::ValidationError(name + " takes one of " + join_strings(choice_names) + ", not '" + text + "'");
      }
    });
  }

  CLI::App& app_;
  Options& options_;
  Settings& settings_;
};

void declare_commands(CLI::App& app, Invocation& invocation) {
  Options& options = invocation.options;
  const auto add_command = [&](const std::string& name, void (*execute)(const Options&), const std::string& help) {
    return OptionBuilder(
        *app.add_subcommand(name, help)->callback([&invocation, execute] { invocation.command = execute; }), options);
  };
  add_command("run", execute_run, "The posterior")
      .add_model_options()
      .add_method_options()
      .add_draw_options()
      .add_sampling_options()
      .add_output_options()
      .add_prediction_and_report_options();
  add_command("explain", execute_explain, "The derivation and the plan, without sampling")
      .add_model_options()
      .add_method_options()
      .add_monitor_option()
      .add_flag("--steps", "Show each derivation line by line", options.steps)
      .add_flag("--latex", "The same as a LaTeX document", options.latex);
  add_command("check", execute_check, "Errors in the model and data; self-checks of its distributions")
      .add_model_options();
  add_command("simulate", execute_simulate, "Draws from the prior and the prior predictive")
      .add_model_options()
      .add_draw_options()
      .add_output_options();
  add_command("compare", execute_compare, "Marginal likelihoods, Bayes factors and LOO on the same data")
      .add_file_list_argument("MODELS", "The .cjx, JAGS or BUGS models")
      .add_data_options()
      .add_method_options()
      .add_chain_options()
      .add_run_length_options()
      .add_threads_option();
  add_command("summarize", execute_summarize, "Merge and summarise files of draws")
      .add_file_list_argument("FILES", "Files that --output wrote")
      .add_json_flag()
      .add_threads_option()
      .add_output_options();
  add_command("script", execute_script, "Run a JAGS command script")
      .add_file_argument("FILE", "The script")
      .add_array_order_option()
      .add_seed_option()
      .add_method_options()
      .add_no_summary_flag()
      .add_threads_option();
}

// `run x.cmd` is `script x.cmd`, with that command's options.
void redirect_script(const CLI::App& app, Invocation& invocation) {
  if (invocation.command != execute_run || invocation.options.files.front().extension() != ".cmd") return;
  invocation.command = execute_script;
  for (const CLI::Option* option : app.get_subcommand("run")->parse_order()) {
    if (option->nonpositional() && app.get_subcommand("script")->get_option_no_throw(option->get_name()) == nullptr) {
      throw CLI::ValidationError(option->get_name() + " does not apply to a command script");
    }
  }
}

void validate_options(const CLI::App& command, Options& options) {
  Settings& settings = options.settings;
  if (const CLI::Option* chains_option = command.get_option_no_throw("--chains");
      chains_option != nullptr && chains_option->empty()) {
    settings.chains = std::max({settings.chains, settings.only_chain.value_or(1), options.init_paths.size()});
  }
  const auto reject_if = [](bool is_invalid, const std::string& cause) {
    if (is_invalid) throw CLI::ValidationError(cause);
  };
  reject_if(settings.only_chain > settings.chains, "--chain exceeds --chains");
  reject_if(options.init_paths.size() > settings.chains, "there are more --inits files than chains");
  reject_if(options.json && options.latex, "--json and --latex cannot both write to standard output");
  reject_if(options.json && options.writes_draws_to_stdout(),
            "--json and --output cannot both write to standard output");
}

// CLI11 would report only that a command is missing, or list every argument after an unknown option.
std::string format_parse_error(const CLI::ParseError& error, const CLI::App& app) {
  const std::vector<std::string> unparsed_arguments = app.remaining(true);
  if (unparsed_arguments.empty()) return error.what();
  const std::string& argument = unparsed_arguments.front();
  const bool has_command = !app.get_subcommands().empty();
  std::vector<std::string> candidates;
  if (has_command) {
    for (const CLI::Option* option : app.get_subcommands().front()->get_options())
      candidates.push_back(option->get_name());
  } else {
    for (const CLI::App* command : app.get_subcommands({})) candidates.push_back(command->get_name());
  }
  const std::string suggestion = suggest_spelling(argument.substr(0, argument.find('=')), candidates);
  const std::string kind = argument.starts_with('-') ? "unknown option"
                           : has_command             ? "unexpected argument"
                                                     : "unknown command";
  return kind + " '" + argument + "'" + (suggestion.empty() ? "" : ". " + suggestion);
}

}  // namespace

Invocation parse_arguments(int argc, char** argv) {
  Invocation invocation;
  CLI::App app("Conjux finds the posterior of a Bayesian model.", "conjux");
  app.set_version_flag("--version", "conjux " + std::string(version()));
  app.require_subcommand(0, 1);
  declare_commands(app, invocation);
  try {
    app.parse(argc, argv);
    if (invocation.command == nullptr) {
      print_to_stderr(app.help());
      exit_process(ExitStatus::UsageError);
    }
    redirect_script(app, invocation);
    validate_options(*app.get_subcommands().front(), invocation.options);
  } catch (const CLI::CallForVersion& version_request) {
    print(std::string(version_request.what()) + '\n');
    exit_process(ExitStatus::Success);
  } catch (const CLI::Success&) {
    print(app.help());
    exit_process(ExitStatus::Success);
  } catch (const CLI::ParseError& error) {
    const std::string command = app.get_subcommands().empty() ? "" : app.get_subcommands().front()->get_name() + ' ';
    print_to_stderr(replace_control_characters(
                        Error(format_parse_error(error, app), "See 'conjux " + command + "--help'.").what()) +
                    '\n');
    exit_process(ExitStatus::UsageError);
  }
  return invocation;
}

}  // namespace conjux::cli
