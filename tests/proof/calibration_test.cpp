// Random models against brute force, and simulation-based calibration of the gallery.
#include <fmt/format.h>

#include <cmath>
#include <exception>
#include <map>
#include <set>

#include "runtime/inference/infer.hpp"
#include "runtime/sampling/simulate.hpp"
#include "tests/catch.hpp"
#include "tests/proof/brute_force.hpp"
#include "tests/proof/models.hpp"

namespace conjux::test {
namespace {

// Describes each posterior summary that is inconsistent with the brute-force reference.
std::string format_discrepancies(const Posterior& posterior, const toy::RandomModel& model,
                                 const toy::BruteForce& reference) {
  constexpr double kMaxStandardErrors = 5;
  const double tolerance = reference.is_enumerated() ? 1e-9 : 2e-3;
  std::string result;
  const auto compare_estimate = [&](const std::string& label, double actual, double error, toy::Estimate expected,
                                    double scale) {
    if (!(std::abs(actual - expected.value) <=
          kMaxStandardErrors * std::hypot(error, expected.standard_error) + tolerance * scale))
      result += fmt::format("{}: {:.5g} ({:.2g}), not {:.5g} ({:.2g})\n", label, actual, error, expected.value,
                            expected.standard_error);
  };
  if (posterior.method == Method::Exact)
    compare_estimate("log marginal likelihood", posterior.log_evidence, 0, reference.estimate_log_marginal_likelihood(),
                     1);
  // Brute force averages over the label permutations of a symmetric mixture, so only the predictions are comparable.
  const bool is_relabelled = std::ranges::any_of(
      posterior.notes, [](const std::string& note) { return note.find("exchangeable") != std::string::npos; });
  for (const Marginal& actual : posterior.variables) {
    if (is_relabelled && actual.name[0] != 'y') continue;
    const std::size_t node = std::ranges::find(model.nodes, actual.name, &toy::Node::name) - model.nodes.begin();
    const SamplingError error = actual.sampling.value_or(SamplingError{0, kInfinity, kInfinity});
    const double ess = std::fmin(std::fmin(error.ess_bulk, error.ess_tail), actual.sampling ? 1e5 : kInfinity);
    const auto compare_probability = [&](const std::string& label, double probability,
                                         const std::function<double(double)>& event) {
      const toy::Estimate expected = reference.estimate_mean(node, event);
      compare_estimate(actual.name + label, probability,
                       std::sqrt(std::abs(expected.value * (1 - expected.value)) / ess) + 1 / ess, expected, 1);
    };
    // The mean of a heavy-tailed quantity is too noisy to compare, in either estimate.
    if (actual.sd > 0 && actual.sd < 0.5 * (actual.q97_5 - actual.q2_5))
      compare_estimate(actual.name + " mean", actual.mean, error.mcse, reference.estimate_mean(node), 1 + actual.sd);
    for (const auto& [value, probability] : actual.probabilities) {
      if (probability > 0.02)
        compare_probability(fmt::format(" = {}", value), probability, [at = value](double x) { return x == at; });
    }
    for (const auto& [quantile, probability] :
         {std::pair(actual.q2_5, 0.025), {actual.q50, 0.5}, {actual.q97_5, 0.975}}) {
      // A quantile that is a multiple of 1/40 is an atom: a count, or a censoring point.
      if (quantile * 40 != std::round(quantile * 40) && actual.probabilities.empty())
        compare_probability(fmt::format(" < {:.4g}", quantile), probability,
                            [at = quantile](double x) { return x < at; });
    }
  }
  return result;
}

TEST_CASE("Random models match the brute-force posterior with every method") {
  constexpr std::size_t kPointCount = 16'384;
  constexpr double kMinEffectivePoints = 150;
  const std::size_t first_seed = read_environment_count("CONJUX_FIRST", 0);
  const std::size_t model_count = read_environment_count("CONJUX_MODELS", 12);
  std::map<std::string, std::size_t> counts;
  for (std::size_t seed = first_seed; seed < first_seed + model_count; ++seed) {
    const toy::RandomModel generated = toy::generate_random_model(seed);
    INFO("model " << seed << "\n" << generated.text);
    const toy::BruteForce reference(generated.nodes, kPointCount, seed);
    if (!reference.is_enumerated() && !(reference.compute_effective_sample_size() > kMinEffectivePoints)) continue;
    ++counts[reference.is_enumerated() ? "models enumerated" : "models integrated"];
    for (const auto& [approach, method] :
         {std::pair(Approach::Auto, "auto"), {Approach::Gibbs, "gibbs"}, {Approach::Nuts, "nuts"}}) {
      INFO("--method " << method);
      std::string result;
      try {
        const Model model = make_model(generated.text);
        Posterior posterior = run_inference(model, {.approach = approach, .warmup = 300, .draws = 1000, .seed = seed});
        for (const Step& step : posterior.schedule) ++counts["update: " + step.update];
        // With this many comparisons some fail by chance; a real defect fails again in a longer run. NUTS is not rerun
        // after a warning: more draws do not remove divergent transitions, and are slow.
        if (posterior.trustworthy ? !format_discrepancies(posterior, generated, reference).empty()
                                  : approach != Approach::Nuts) {
          ++counts["reruns"];
          posterior = run_inference(model, {.approach = approach, .warmup = 300, .draws = 6000, .seed = seed + 1});
          if (!format_discrepancies(posterior, generated, reference).empty())
            result = format_discrepancies(posterior, generated, {generated.nodes, 32 * kPointCount, seed + 1});
        }
        if (posterior.method == Method::Exact) ++counts["exact posteriors"];
        ++counts[fmt::format("{} {}", method, posterior.trustworthy ? "runs" : "runs with a warning")];
        if (!posterior.trustworthy) result.clear();
        if (!posterior.trustworthy && approach == Approach::Auto) WARN(posterior.warnings.front());
      } catch (const std::exception& error) {
        result = error.what();
      }
      if (!result.empty()) FAIL_CHECK(result);
    }
  }
  if (std::getenv("CONJUX_MODELS") != nullptr) {
    for (const auto& [label, occurrence_count] : counts) fmt::print("{:7} {}\n", occurrence_count, label);
  }
  CHECK(counts["auto runs"] >= model_count / 2);
}

// For each quantity, the normalised rank of the true value among the posterior draws: uniform on (0, 1).
std::map<std::string, std::vector<double>> compute_ranks(const GalleryModel& gallery_model,
                                                         std::size_t replication_count) {
  const Model prior = conjux::bind(gallery_model.program, gallery_model.data, BindingMode::Prior);
  std::mt19937_64 random(1);
  std::map<std::string, std::vector<double>> ranks;
  for (std::uint64_t seed = 1; seed <= replication_count; ++seed) {
    const DataSet simulated = simulate_data(prior, seed);
    DataSet data = gallery_model.data;
    for (const syntax::DataDeclaration& declaration : gallery_model.program->data) {
      const Variable* variable = prior.find_variable(declaration.name);
      if (variable != nullptr && variable->is_stochastic) data[declaration.name] = simulated.at(declaration.name);
    }
    const Model model = conjux::bind(gallery_model.program, data);
    const Draws draws =
        run_inference(model,
                      {.warmup = 200, .draws = 25, .thin = 10, .seed = seed, .summarise = false, .want_draws = true})
            .draws;
    for (std::size_t k = 0; k < draws.columns.size(); ++k) {
      const DrawColumn& column = draws.columns[k];
      if (gallery_model.name == "mixture" && column.name != "gap")
        continue;  // the others depend on the label permutation
      std::size_t element = 0;
      while (model.find_variable(column.variable)->format_element_name(element) != column.name) ++element;
      const double value = simulated.at(column.variable).values[element];
      double below_count = 0;
      double tie_count = 1;
      for (const std::vector<double>& chain : draws.chains) {
        for (std::size_t i = k; i < chain.size(); i += draws.columns.size()) {
          below_count += chain[i] < value ? 1 : 0;
          tie_count += chain[i] == value ? 1 : 0;
        }
      }
      const double tie_fraction = static_cast<double>(random() >> 11U) * 0x1p-53;
      ranks[column.name].push_back((below_count + tie_fraction * tie_count) /
                                   static_cast<double>(draws.get_iteration_count() * draws.chains.size() + 1));
    }
  }
  return ranks;
}

// Talts et al. (2018). A biased posterior changes the mean of the ranks, and a wrong dispersion their variance.
TEST_CASE("The gallery's posteriors are calibrated", "[calibration]") {
  // The first has an improper prior; in the others, the data also determine the design.
  const std::set<std::string> excluded_models{"uniform-location", "capture-recapture", "survival", "multinomial"};
  for (const GalleryModel& gallery_model : load_gallery()) {
    if (excluded_models.contains(gallery_model.name)) continue;
    DYNAMIC_SECTION(gallery_model.name) {
      const auto ranks_by_name = compute_ranks(gallery_model, read_environment_count("CONJUX_REPLICATIONS", 40));
      double max_z_score = 0;
      for (const auto& [name, ranks] : ranks_by_name) {
        const double sqrt_count = std::sqrt(static_cast<double>(ranks.size()));
        double mean_z_score = 0;
        double variance_z_score = 0;
        for (const double rank : ranks) {
          mean_z_score += (rank - 0.5) * std::sqrt(12) / sqrt_count;
          variance_z_score += (std::pow(rank - 0.5, 2) - 1.0 / 12) * std::sqrt(180) / sqrt_count;
        }
        CAPTURE(name, mean_z_score, variance_z_score);
        CHECK(std::max(std::abs(mean_z_score), std::abs(variance_z_score)) < 4.2);
        max_z_score = std::max({max_z_score, std::abs(mean_z_score), std::abs(variance_z_score)});
      }
      fmt::print("{}: {} quantities, maximum z-score {:.1f}\n", gallery_model.name, ranks_by_name.size(), max_z_score);
    }
  }
}

}  // namespace
}  // namespace conjux::test
