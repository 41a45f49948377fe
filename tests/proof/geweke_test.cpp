// Geweke's test (2004). With the data redrawn after each sweep, a correct sweep leaves the prior invariant.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>

#include "runtime/mcmc/direct_draw.hpp"
#include "runtime/mcmc/forward.hpp"
#include "runtime/mcmc/label_swap.hpp"
#include "runtime/mcmc/mode_jump.hpp"
#include "runtime/mcmc/nuts.hpp"
#include "runtime/mcmc/sign_flip.hpp"
#include "runtime/sampling/collapse.hpp"
#include "runtime/sampling/gibbs.hpp"
#include "tests/catch.hpp"
#include "tests/proof/models.hpp"

namespace conjux::test {
namespace {

constexpr double kMaxStandardErrors = 4.8;

using Updates = std::vector<Update>;
using Scheduler = std::function<Updates(const JointDensity&, StateAllocator&)>;

// The means of some expressions along a chain, with batch-means variance estimates.
struct MeanEstimates {
  std::vector<double> means;
  std::vector<double> variances;
};

MeanEstimates estimate_means(const Updates& updates, const Column& statistics, ChainState& chain,
                             std::size_t sweep_count) {
  constexpr std::size_t kBatchCount = 100;
  std::vector<std::unique_ptr<TransitionKernel>> kernels;
  for (const Update& update : updates) kernels.push_back(update.make_kernel(chain));
  for (std::size_t sweep = 0; sweep < 200; ++sweep) {
    for (const auto& kernel : kernels) kernel->run_warmup_step(sweep, 200);
  }
  Evaluator evaluator(Program({statistics}), chain.state);
  const double* const values = evaluator[0].data();
  MeanEstimates result{std::vector<double>(statistics.size), std::vector<double>(statistics.size)};
  for (std::size_t batch = 0; batch < kBatchCount; ++batch) {
    std::vector<double> sums(statistics.size);
    double* const sum = sums.data();
    for (std::size_t sweep = 0; sweep < sweep_count; sweep += kBatchCount) {
      for (const auto& kernel : kernels) kernel->run_step();
      evaluator.run();
      for (std::size_t k = 0; k < statistics.size; ++k) sum[k] += values[k];
    }
    for (std::size_t k = 0; k < statistics.size; ++k) {
      const double mean = sum[k] * kBatchCount / static_cast<double>(sweep_count);
      result.means[k] += mean / kBatchCount;
      result.variances[k] += mean * mean / kBatchCount;
    }
  }
  for (std::size_t k = 0; k < statistics.size; ++k)
    result.variances[k] = (result.variances[k] - result.means[k] * result.means[k]) / (kBatchCount - 1);
  return result;
}

// Bounded functions of the elements, of pairs of elements, and of each statement's log density.
Column make_test_statistics(const Model& model) {
  constexpr std::size_t kMaxElements = 12;
  const std::size_t count = std::min(model.element_count, kMaxElements);
  const Expr x =
      atan(make_load(IndexList::generate(count, [&](std::size_t i) { return i * model.element_count / count; })) - 0.5);
  const IndexList pairs = IndexList::find_all(count * count, [&](std::size_t i) { return i / count <= i % count; });
  std::vector<Column> columns{{x, count},
                              {gather(x, IndexList::repeat_each(count, count).take(pairs)) *
                                   gather(x, IndexList::make_tiled(count, count).take(pairs)),
                               pairs.size()}};
  for (const Relation& relation : model.relations)
    columns.push_back({sum_rows(atan(relation.build_log_density() + 1), relation.row_count), 1});
  return {concat(columns), count + pairs.size() + model.relations.size()};
}

struct GewekeResult {
  double max_z_score = 0;  // in standard errors
  std::string schedule;
};

// The variable y is treated as the data.
GewekeResult run_geweke_test(const std::string& text, const Scheduler& schedule) {
  const std::size_t sweep_count = read_environment_count("CONJUX_SWEEPS", 15'000);
  const Model model = make_model(text);
  const DependencyGraph graph(model);
  const std::vector<bool> all_elements(model.element_count, true);
  JointDensity joint = build_joint_density(model, graph, all_elements, false);
  std::erase_if(joint.latents, [](const LatentVariable& latent) { return latent.name == "y"; });
  StateAllocator allocator{model.element_count};
  Updates sweep = schedule(joint, allocator);
  GewekeResult result;
  for (const Update& update : sweep)
    result.schedule +=
        fmt::format("{}: {} {}; ", fmt::join(update.step.variables, ","), update.step.update, update.step.family);
  Updates prior;
  for (const Relation& stage : graph.split_into_stages(all_elements)) {
    prior.push_back(make_forward_update(model, graph, stage, model.get_addresses(stage)));
    if (prior.back().step.variables[0] == "y") sweep.push_back(prior.back());
  }
  ChainState chain(allocator.end, 1, 0);
  const Column statistics = make_test_statistics(model);
  const MeanEstimates prior_estimates = estimate_means(prior, statistics, chain, sweep_count);
  const MeanEstimates chain_estimates = estimate_means(sweep, statistics, chain, sweep_count);
  for (std::size_t k = 0; k < statistics.size; ++k) {
    const double error = std::sqrt(std::max(prior_estimates.variances[k] + chain_estimates.variances[k], 1e-18));
    const double z_score = std::abs(prior_estimates.means[k] - chain_estimates.means[k]) / error;
    result.max_z_score = std::isnan(z_score) ? kInfinity : std::max(result.max_z_score, z_score);
  }
  return result;
}

Updates schedule_gibbs(const JointDensity& joint, StateAllocator& allocator) {
  return make_gibbs_schedule(joint.latents, joint, Blocking::Largest, allocator).value();
}

Updates schedule_nuts(const JointDensity& joint, StateAllocator& allocator) {
  return {make_nuts_update(joint.latents, joint, allocator).value()};
}

Updates schedule_whitened_nuts(const JointDensity& joint, StateAllocator& allocator) {
  const WhiteningTransform whitening = fit_whitening_transform(State(allocator.end), joint, allocator).value();
  return {make_nuts_update(joint.latents, joint, allocator, 0.8, &whitening).value()};
}

Updates schedule_with_label_swaps(const JointDensity& joint, StateAllocator& allocator) {
  Updates updates = schedule_gibbs(joint, allocator);
  for (const LabelSymmetry& symmetry : find_label_symmetries(joint))
    updates.push_back(make_label_swap_update(symmetry, joint));
  return updates;
}

// The jumps alone, so that no other kernel can hide their errors. Any points serve as modes.
Updates schedule_mode_jumps(const JointDensity& joint, StateAllocator& /*allocator*/) {
  const IndexList elements = collect_elements(joint.latents);
  const std::vector modes{std::vector(elements.size(), 0.2), std::vector(elements.size(), 0.9)};
  return make_mode_jump_updates(joint, elements, modes);
}

Scheduler make_collapsed_scheduler(const Scheduler& schedule) {
  return [=](const JointDensity& joint, StateAllocator& allocator) {
    CollapsedJoint collapsed = marginalise_discrete(joint);
    marginalise_conjugate_effects(collapsed, allocator);
    marginalise_normal_block(collapsed, allocator);
    REQUIRE_FALSE(collapsed.collapsed_updates.empty());
    Updates updates = schedule(collapsed.joint, allocator);
    updates.insert(updates.end(), collapsed.collapsed_updates.begin(), collapsed.collapsed_updates.end());
    return updates;
  };
}

struct GewekeCase {
  std::string name;
  std::string expected;  // part of the schedule
  std::string text;
  Scheduler schedule = schedule_gibbs;
};

const std::string kLabelledMixture =
    "p ~ Beta(2, 4); for k in 1:2 { m[k] ~ Normal(k / 2, sd = k); v[k] ~ InvChi2(6, k) }\n"
    "for i in 1:4 { z[i] ~ Categorical([p, 1 - p]); y[i] ~ Normal(m[z[i]], var = v[z[i]]) }";
const std::string kHiddenChain =
    "for k in 1:3 { P[k, 1:3] ~ Dirichlet([k, 1, 2]) }; z[1] ~ Categorical([0.6, 0.3, 0.1])\n"
    "for t in 2:5 { z[t] ~ Categorical(P[z[t - 1], :]) }; y ~ Normal(z, sd = 0.7)";
const std::string kHierarchy =
    "m ~ Normal(0, sd = 1); s ~ LogNormal(0, sd = 0.4); u[1:4] ~ Normal(m, sd = s); y ~ Normal(u, sd = 1.5)";

TEST_CASE("Every kind of update passes Geweke's test") {
  const std::vector<GewekeCase> cases{
      {"scalar conjugate", "t: conjugate Gamma",
       "t ~ Gamma(3, rate = 2); m ~ Normal(1, prec = t); y[1:3] ~ Normal(2 * m, prec = t / 4)"},
      {"batched conjugate", "r: conjugate Gamma",
       "b ~ Gamma(4, rate = 3); r[1:3] ~ Gamma(2, rate = b); y ~ Poisson(r[[1, 1, 3, 2]] / 2)"},
      {"Dirichlet", "conjugate Dirichlet", "w ~ Dirichlet([0.5, 1, 2]); y ~ Multinomial(3, w)"},
      {"Wishart", "conjugate Wishart",
       "W ~ Wishart(4, scale = [[1, 0.3], [0.3, 0.5]]); m ~ MvNormal([0, 1], prec = W); y ~ MvNormal(m, prec = W / 2)"},
      {"inverse Wishart", "conjugate InvWishart",
       "S ~ InvWishart(6, scale = [[3, 1], [1, 2]]); for i in 1:2 { y[i, 1:2] ~ MvNormal([0, 1], cov = S) }"},
      {"truncated", "r: conjugate Gamma",
       "m ~ Truncated(Normal(0, sd = 1), lower = 0.5); r ~ Truncated(Gamma(2, rate = 1), lower = 1, upper = 3); y[1:2] "
       "~ Normal(m, prec = r)"},
      {"truncated by the data", "conjugate Normal", "m ~ Normal(0, sd = 1); y[1:2] ~ Uniform(m - 2, m + 1)"},
      {"enumeration", "z: enumeration", kLabelledMixture},
      {"enumeration with graph colouring", "z: enumeration",
       "z[1:3] ~ Binomial(2, 0.4); y ~ Normal(z * z[[2, 3, 1]] + sum(z) / 2, sd = 2)"},
      {"prefix sums", "k: enumeration",
       "k ~ Binomial(15, 0.3); r ~ Gamma(4, rate = 4); for i in 1:9 { y[i] ~ Poisson(if i <= k then r / 3 else 1) }"},
      {"chain", "forward-backward", kHiddenChain},
      {"tree", "forward-backward",
       "z[1] ~ Bernoulli(0.3); for i in 2:6 { z[i] ~ Bernoulli(0.2 + 0.7 * z[floor(i / 2)]) }; y ~ Normal(z, sd = 1)"},
      {"dense normal block", "a,b: conjugate MvNormal",
       "a ~ Normal(1, sd = 1); b[1:2] ~ Normal(a, sd = 1); y ~ Normal(a + [[1, 2], [1, -1], [0, 1]] @ b, sd = 4)"},
      {"sparse normal block", "x: conjugate MvNormal",
       "x[1] ~ Normal(0, sd = 1); for t in 2:150 { x[t] ~ Normal(0.8 * x[t - 1], sd = 0.6) }; y ~ Normal(x, sd = 2)"},
      {"spike and slab", "z,b: collapsed",
       "z[1:2] ~ Bernoulli(0.4); b[1:2] ~ Normal(0.5, sd = 1); y ~ Normal([[1, 1], [1, 0.5], [0, 1]] @ (z * b), sd = "
       "1.5)"},
      {"selection by a narrow and a wide prior", "z,b,a: collapsed",
       "a ~ Normal(1, sd = 1); s ~ Gamma(9, rate = 9); z[1:3] ~ Bernoulli([0.4, 0.5, 0.7])\n"
       "b ~ Normal(0.5 - z, sd = if z then 2 * s else [0.1, 0.5, 3])\n"
       "y ~ Normal(a + [[1, 1, 0], [1, 0.5, 2], [0, 1, 1]] @ b, sd = 2)"},
      {"selection of a group, with a pseudo-prior", "z,b: collapsed",
       "z[1:2] ~ Bernoulli(0.4); w = z[[1, 1, 2]]; b ~ Normal(1 - w, sd = 0.3 + w)\n"
       "y ~ Normal([[1, 1, 0], [1, 0.5, 2], [0, 1, 1]] @ (w * b), sd = 1.5)"},
      {"selection by a scale", "z,b: collapsed",
       "z[1:3] ~ Categorical([0.4, 0.6]); b[1:3] ~ Normal(0.5, sd = 1)\n"
       "y ~ Normal([[1, 1, 0], [1, 0.5, 2], [0, 1, 1]] @ ((1.5 * z - 1.7) * b), sd = 1.5)"},
      {"spike and slab with an intercept", "z,b,a: collapsed",
       "a ~ Normal(1, sd = 1); z[1:3] ~ Bernoulli([0.4, 0.5, 0.7]); b[1:3] ~ Normal([0.5, 0, -1], sd = 1.2)\n"
       "y ~ Normal(a + [[1, 1, 0], [1, 0.5, 2], [0, 1, 1]] @ (z * b), sd = 2)"},
      {"sign flip", "reflection",
       "l[1] ~ HalfNormal(1); l[2] ~ Normal(0.5, sd = 1); f[1:3] ~ Normal(0.3, sd = 1)\n"
       "for i in 1:3 { for j in 1:2 { y[i, j] ~ Normal(l[j] * f[i], sd = 1.5) } }",
       [](const JointDensity& joint, StateAllocator& allocator) {
         Updates updates = schedule_gibbs(joint, allocator);
         std::ranges::move(make_sign_flip_updates(joint, 0.5), std::back_inserter(updates));
         return updates;
       }},
      {"indicators under a joint constraint", "z: enumeration Bernoulli; ",
       "z[1:6] ~ Bernoulli([0.2, 0.3, 0.4, 0.5, 0.6, 0.7]); y ~ Uniform(sum(z) - 1, sum(z) + 2)"},
      {"indicators that select the prior", "z,b: collapsed",
       "z[1:2] ~ Bernoulli(0.4); b ~ Normal(0, sd = if z then 2 else 0.3); y ~ Normal(b, sd = 1)"},
      {"slice", "p: slice",
       "s ~ HalfCauchy(1); p ~ Beta(2, 3); u[1:20] ~ Logistic(0, 1); y ~ StudentT(3, u + p, 2 + atan(s))"},
      {"slice with graph colouring", "x: slice",
       "x[1] ~ Laplace(0, 1); for t in 2:4 { x[t] ~ Laplace(x[t - 1] / 2, 1) }; y ~ Bernoulli(logit = x)"},
      {"slice with parameter-dependent bounds", "a: slice",
       "a ~ Normal(0, sd = 1); b ~ Truncated(Logistic(0, 1), lower = a); y ~ Cauchy(a + b, 2)"},
      {"slice of integers", "n: slice", "n[1:3] ~ NegBinomial(3, mean = 5); y ~ Binomial(n, 0.3)"},
      {"NUTS", "nuts", kHierarchy, schedule_nuts},
      {"NUTS on constrained values", "nuts",
       "R ~ LKJ(3, 2); w ~ Dirichlet([2, 3, 4]); W ~ Wishart(5, scale = diag([0.2, 0.3])); y ~ MvNormal(w, cov = W[1, "
       "1] * R + diag([1, 1, 1]))",
       schedule_nuts},
      {"lognormal effects", "nuts",
       "m ~ Normal(0, sd = 0.5); s ~ LogNormal(-1, sd = 0.3); u[1:3] ~ LogNormal(m, sd = s); y ~ Poisson(u)",
       schedule_nuts},
      {"a jointly whitened latent series", "nuts",
       "r ~ Beta(3, 3); s ~ LogNormal(-0.5, sd = 0.3); m ~ Logistic(0, 0.3); x[1] ~ Normal(0, sd = 1)\n"
       "for t in 2:4 { x[t] ~ Normal(r * x[t - 1], sd = s) }; y ~ Bernoulli(logit = m + x)",
       schedule_whitened_nuts},
      {"label swap", "label swap", kLabelledMixture, schedule_with_label_swaps},
      {"label swap in a chain", "label swap", kHiddenChain, schedule_with_label_swaps},
      {"labels that index part of a simplex", "z: enumeration",
       "P[1, 1:3] ~ Dirichlet([3, 1, 1]); P[2, 1:3] ~ Dirichlet([2, 3, 1]); z[1:3] ~ Categorical([0.5, 0.5]); for i in "
       "1:3 { y[i] ~ Bernoulli(P[z[i], 1]) }",
       schedule_with_label_swaps},
      {"a mean that also sets the label probabilities", "label swap",
       "m[1:2] ~ Normal([0, 1], sd = 1); z[1:3] ~ Bernoulli(logit = m[1]); y ~ Normal(m[z + 1], sd = 1)",
       schedule_with_label_swaps},
      {"mode jumps", "mode jump",
       "s ~ Uniform(0.5, 2); x[1:2] ~ Normal(0.5, sd = s); y ~ Normal(x^2 + sin(3 * s), sd = 1)", schedule_mode_jumps},
      {"labels marginalised", "nuts ; z: enumeration", kLabelledMixture, make_collapsed_scheduler(schedule_nuts)},
      {"chain marginalised", "nuts ; z: forward-backward", kHiddenChain, make_collapsed_scheduler(schedule_nuts)},
      {"normal block marginalised", "s: slice ; m,u: conjugate", kHierarchy, make_collapsed_scheduler(schedule_gibbs)},
      {"effects marginalised", "a: slice ; r: conjugate",
       "a ~ Gamma(4, rate = 2); r[1:4] ~ Gamma(a + 1, rate = 2); y ~ Poisson(r)",
       make_collapsed_scheduler(schedule_gibbs)},
  };
  for (const GewekeCase& test_case : cases) {
    DYNAMIC_SECTION(test_case.name) {
      const GewekeResult result = run_geweke_test(test_case.text, test_case.schedule);
      CAPTURE(result.schedule);
      CHECK(result.schedule.find(test_case.expected) != std::string::npos);
      CHECK(result.max_z_score < kMaxStandardErrors);
    }
  }
}

TEST_CASE("Incorrect updates fail Geweke's test") {
  // Elements 0 and 1 are x and element 2 is y. Each x is normal with mean (y - the other x) / 2 and variance 1/2.
  const std::string text = "x[1:2] ~ Normal(0, sd = 1); y ~ Normal(x[1] + x[2], sd = 1)";
  const auto make_manual_scheduler = [](const std::vector<IndexList>& batches, double variance) {
    return [=](const JointDensity&, StateAllocator& allocator) {
      Updates updates;
      for (const IndexList& elements : batches) {
        const IndexList normals = allocator.allocate(elements.size());
        const Expr mean = (make_load(IndexList::make_single(2)) - make_load(IndexList({1, 0}).take(elements))) / 2;
        updates.push_back({.make_kernel = make_direct_draw_factory(
                               {{mean + std::sqrt(variance) * make_load(normals), elements}}, normals)});
      }
      return updates;
    };
  };
  const std::vector sequential_batches{IndexList::make_single(0), IndexList::make_single(1)};
  CHECK(run_geweke_test(text, make_manual_scheduler(sequential_batches, 0.5)).max_z_score < kMaxStandardErrors);
  CHECK(run_geweke_test(text, make_manual_scheduler(sequential_batches, 0.55)).max_z_score > kMaxStandardErrors);
  // Each full conditional is correct, so the density identity holds, but the two elements are dependent.
  CHECK(run_geweke_test(text, make_manual_scheduler({IndexList::make_identity(2)}, 0.5)).max_z_score >
        kMaxStandardErrors);
}

}  // namespace
}  // namespace conjux::test
