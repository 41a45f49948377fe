// The public interface of the Conjux library. Bad input throws Error.
//
//   const ParsedModel model = parse_model("data s\n p ~ Beta(1, 1)\n s ~ Binomial(8, p)");
//   const Data data = gather_data(model, {.arrays = {{"s", {.values = {2}}}}});
//   const Posterior posterior = BoundModel(model, data).run({});
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "lang/error.hpp"
#include "runtime/api/draw_files.hpp"
#include "runtime/report/comparison.hpp"
#include "runtime/report/explain.hpp"
#include "runtime/report/json.hpp"
#include "runtime/report/layout.hpp"
#include "runtime/report/progress.hpp"
#include "runtime/report/terminal.hpp"
#include "runtime/types/data.hpp"
#include "runtime/types/family.hpp"
#include "runtime/types/posterior.hpp"
#include "runtime/types/progress.hpp"
#include "runtime/types/settings.hpp"

namespace conjux {

namespace syntax {
struct Program;
}
struct Model;
struct NamedModel;
class SamplerState;

std::string_view version();

// A nondeterministic seed that is short enough to type.
std::uint64_t fresh_seed();

// --- Models

// Adds a family for the models that are bound afterwards. Throws Error if the name is taken or it has no density.
void register_family(Family family);

using ParsedModel = std::shared_ptr<const syntax::Program>;

// Imports are resolved relative to the importing file, then in `import_directories`, then in the built-in library.
ParsedModel read_model(const std::filesystem::path& path,
                       std::span<const std::filesystem::path> import_directories = {});

// `name` appears in errors. A text with a `model { }` block is read as BUGS, unless the name ends in .cjx.
ParsedModel parse_model(std::string text, std::string name = "model",
                        std::span<const std::filesystem::path> import_directories = {});

// The path of the model file, then those of its imports that are not built in.
std::vector<std::filesystem::path> files_of(const ParsedModel& model);

// --- Data

// Arrays and settings override files.
struct DataSources {
  DataSet arrays;
  std::vector<std::filesystem::path> files;
  std::vector<std::string> settings;  // "n=16", "x=[1,2]"
  ArrayOrder order = ArrayOrder::Unknown;
};

struct Data {
  DataSet arrays;
  std::vector<std::string> warnings;  // to show to the user
};

// Reads the names that the model uses, and rejects input that is likely to be a mistake.
Data gather_data(const ParsedModel& model, DataSources sources);

// Calls gather_data for each model. A name or a file need be used by only one of the models.
std::vector<Data> share_data(std::span<const ParsedModel> models, const DataSources& sources);

// Reads the rows for BoundModel::with_new_rows. A variable that is a factor in `data` is always read as labels.
Data gather_new_rows(const ParsedModel& model, const Data& data, const std::filesystem::path& path,
                     ArrayOrder order = ArrayOrder::Unknown);

struct Inits {
  DataSet arrays;                     // one entry of Settings::inits
  std::optional<std::uint64_t> seed;  // JAGS's .RNG.seed
  std::vector<std::string> warnings;
};

Inits read_inits(const ParsedModel& model, const std::filesystem::path& path, ArrayOrder order = ArrayOrder::Unknown);

// --- Inference

// A model with its data. Immutable, cheap to copy, and safe to use from several threads at once.
class BoundModel {
 public:
  // `seed` is used to simulate a BUGS data block.
  BoundModel(const ParsedModel& model, const Data& data, std::uint64_t seed = 1);

  [[nodiscard]] Posterior run(const Settings& settings) const;
  // The method, the schedule and the derivations, without sampling.
  [[nodiscard]] Posterior explain(const Settings& settings) const;
  // Throws Error if a check fails; otherwise returns one line per check that passed.
  [[nodiscard]] std::vector<std::string> check(std::uint64_t seed = 1) const;

  // A copy whose runs also predict each response y in new rows of data, as y_new. `data` and `seed` must be those
  // passed to the constructor.
  [[nodiscard]] BoundModel with_new_rows(const Data& data, const Data& rows, std::uint64_t seed = 1) const;
  // A copy whose runs also give posterior predictive draws of each observed variable y, as y_rep.
  [[nodiscard]] BoundModel with_replicates() const;
  // An HTML report of the result of `run` for `settings`, in which `derive` should be set. May take additional draws.
  [[nodiscard]] std::string report(const Posterior& posterior, const Settings& settings) const;

 private:
  [[nodiscard]] Posterior attach_estimators(Posterior posterior, const Settings& settings) const;

  friend class SamplerState;
  friend Comparison compare_models(std::span<const NamedModel> models, const Settings& settings);
  std::shared_ptr<const Model> model_;
  // Set only if the program has estimates: the model without rows added for prediction, and the same model with its
  // data unobserved.
  std::shared_ptr<const Model> estimator_model_;
  std::shared_ptr<const Model> prior_model_;
  std::vector<std::string> predicted_names_;
  std::vector<std::string> notes_;
};

// A run that the caller drives: it can be paused, cancelled, inspected and extended. With the same settings and
// `want_draws`, BoundModel::run gives the same draws. Use a sampler from one thread at a time.
class Sampler {
 public:
  // Only validates `settings`; the work is done by `advance`.
  Sampler(BoundModel model, Settings settings);
  Sampler(Sampler&& other) noexcept;
  Sampler& operator=(Sampler&& other) noexcept;
  ~Sampler();

  // Runs for about `time_slice`, or until the phase is Finished or `stop` is requested; the next call continues.
  // Planning ignores `time_slice`, and restarts after a cancellation. The callbacks of Settings run on this thread.
  // After an exception the draws are lost, and later calls rethrow it.
  Progress advance(std::chrono::milliseconds time_slice, std::stop_token stop = {});
  // Asks later calls of `advance` for more draws per chain, with the same plan and no new warm-up.
  void request_draws(std::size_t additional_count);

  [[nodiscard]] Progress get_progress() const;
  // Both references are valid until the next `advance`. The chains are equally long.
  [[nodiscard]] const Draws& get_draws() const;
  [[nodiscard]] const SamplerStats& get_stats() const;  // throws Error unless `want_stats` was set
  // The result for the draws so far. Throws Error during planning, or if MCMC has no draws yet.
  [[nodiscard]] Posterior summarise() const;

 private:
  std::unique_ptr<SamplerState> state_;
};

struct NamedModel {
  std::string name;
  BoundModel model;
};

// Marginal likelihood, LOO and WAIC. Throws unless all the models observe the same values.
Comparison compare_models(std::span<const NamedModel> models, const Settings& settings);

// Independent draws from the prior and the prior predictive, with their summary.
Posterior simulate_prior(const ParsedModel& model, const Data& data, const Settings& settings);

// Merges files of draws, and computes convergence diagnostics as for one run.
Posterior summarise_files(std::span<const std::filesystem::path> paths, std::size_t threads = 1);

// --- JAGS command scripts

struct ScriptSettings {
  std::optional<std::uint64_t> seed;  // default: the script's .RNG.seed, or else a random seed
  ArrayOrder order = ArrayOrder::Unknown;
  // Replaces BoundModel::run. Receives the script's chains, draws and monitors, and may set the other settings.
  std::function<Posterior(const BoundModel&, Settings)> run;
  std::function<void(std::string_view)> warn;
};

// Samples at each `coda` command, and writes its files.
void run_script(const std::filesystem::path& path, const ScriptSettings& settings);

}  // namespace conjux
