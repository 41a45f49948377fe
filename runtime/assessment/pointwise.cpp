#include "runtime/assessment/pointwise.hpp"

#include <algorithm>
#include <map>

#include "runtime/analysis/conjugacy.hpp"
#include "runtime/analysis/discrete_forest.hpp"
#include "runtime/analysis/enumeration_weights.hpp"
#include "runtime/expr/derivative.hpp"

namespace conjux {
namespace {

constexpr Position kMultipleReaders = -2;
constexpr std::size_t kMaxNodes = 40'000;  // nested sums multiply the size of an expression

// Rows of a log density, each of which contributes to one observation.
struct LikelihoodTerm {
  Factor factor;
  IndexList observations;

  [[nodiscard]] LikelihoodTerm take_rows(const IndexList& rows) const {
    return {factor.select_rows(rows), observations.take(rows)};
  }
};

using LikelihoodTerms = std::vector<LikelihoodTerm>;

void add_reader(Position& sole_reader, Position observation) {
  sole_reader = sole_reader == kInvalidIndex || sole_reader == observation ? observation : kMultipleReaders;
}

// Removes from `terms`, and returns, the rows that `select_rows` selects.
LikelihoodTerms extract_rows(LikelihoodTerms& terms,
                             const std::function<IndexList(const LikelihoodTerm&)>& select_rows) {
  LikelihoodTerms selected;
  LikelihoodTerms remaining;
  for (const LikelihoodTerm& term : terms) {
    const IndexList rows = select_rows(term);
    if (rows.empty()) {
      remaining.push_back(term);
      continue;
    }
    if (const LikelihoodTerm part = term.take_rows(rows); !part.factor.value.equals(0)) selected.push_back(part);
    const IndexLookup taken(rows);
    const IndexList others = IndexList::find_all(
        term.factor.row_count, [&](std::size_t i) { return taken(static_cast<Position>(i)) == kInvalidIndex; });
    if (!others.empty()) remaining.push_back(term.take_rows(others));
  }
  terms = std::move(remaining);
  return selected;
}

LikelihoodTerms extract_readers(LikelihoodTerms& terms, ElementSet& target) {
  return extract_rows(terms, [&](const LikelihoodTerm& term) {
    const Factor& factor = term.factor;
    return target.is_read_by(factor.value) ? target.find_reading_rows(factor.value, factor.row_count) : IndexList();
  });
}

std::vector<Factor> get_factors(const LikelihoodTerms& terms) {
  std::vector<Factor> factors;
  for (const LikelihoodTerm& term : terms) factors.push_back(term.factor);
  return factors;
}

bool is_within_node_limit(std::span<const Factor> factors, const FiniteSupport& values) {
  std::size_t node_count = 0;
  for (const Factor& factor : factors) node_count += collect_nodes(factor.value).size();
  return node_count * values.count <= kMaxNodes;
}

class PointwiseBuilder {
 public:
  PointwiseBuilder(Problem& problem, const Observations& observations)
      : problem_(problem), observation_count_(observations.size()), latents_(problem.joint.latents) {
    for (const auto& [source, rows, relation, observation_indices] : observations.tables) {
      if (relation.status == ObservationStatus::Latent) {
        terms_.push_back(
            {{build_log_truncation_mass(relation), relation.row_count, relation.span}, observation_indices});
        remove_latent_elements(problem.model.get_addresses(relation));
      } else {
        add_terms(relation, observation_indices, terms_);
      }
    }
  }

  std::variant<PointwiseLikelihood, std::string> build() && {
    for (std::vector<LatentVariable> pending = latents_; !pending.empty(); pending.pop_back())
      marginalise_local(pending.back());
    for (const LatentVariable& latent : latents_) {
      if (problem_.dependency_graph.find_relation(latent.elements[0])->status == ObservationStatus::PartlyObserved)
        return "the missing elements of " + latent.name + " cannot be integrated out of their vectors";
    }
    marginalise_shared();
    PointwiseLikelihood pointwise;
    std::vector<IndexedValues> contributions;
    for (const auto& [factor, observations] : terms_) {
      contributions.push_back({factor.value, observations});
      // A constraint shared by many observations still holds when one of them is held out.
      if (is_condition(factor.value) && (!factor.value.is_uniform() || factor.row_count == 1))
        pointwise.slacks.push_back({factor.value[0][1] - factor.value[0][0], observations});
    }
    pointwise.log_likelihood = replace_nan_with_log_zero(scatter_add(contributions, observation_count_));
    return pointwise;
  }

 private:
  // Appends the log density of each row, then its support constraints.
  void add_terms(const Relation& relation, const IndexList& observations, LikelihoodTerms& terms) const {
    terms.push_back({{relation.build_log_density(), relation.row_count, relation.span}, observations});
    for (const BoundConstraint& constraint : relation.collect_bound_constraints()) {
      const Requirement& requirement = constraint.requirement;
      if (is_always_satisfied(requirement, problem_.dependency_graph)) continue;
      const Array satisfied = map(requirement.low, requirement.high, requirement.strict ? less : less_equal);
      if (satisfied.cells.is_constant()) continue;
      terms.push_back({{log(broadcast_array(satisfied, relation.row_count, satisfied.shape)),
                        relation.row_count * satisfied.size(), constraint.span},
                       observations.take(IndexList::repeat_each(relation.row_count, satisfied.size()))});
    }
  }

  void remove_latent_elements(const IndexList& elements) {
    const IndexLookup removed(elements);
    std::vector<LatentVariable> remaining;
    for (const LatentVariable& latent : latents_) {
      const IndexList indices = IndexList::find_all(
          latent.elements.size(), [&](std::size_t i) { return removed(latent.elements[i]) == kInvalidIndex; });
      if (!indices.empty()) remaining.push_back(latent.select_elements(indices));
    }
    latents_ = std::move(remaining);
  }

  // For each element, the only observation that reads it, if nothing else does.
  [[nodiscard]] std::vector<Position> find_sole_readers(const LatentVariable& latent) const {
    ElementSet target(latent.elements);
    std::vector<Position> readers(target.size(), kInvalidIndex);
    for (const auto& [factor, observations] : terms_) {
      if (!factor.may_read(latent.elements)) continue;
      const Incidence incidence = target.compute_incidence(factor.value, factor.row_count);
      for (const Position index : incidence.shared)
        add_reader(readers[index], observations.is_uniform() ? observations[0] : kMultipleReaders);
      for (std::size_t row = 0; row < factor.row_count && !incidence.row_starts.empty(); ++row) {
        for (const Position index : incidence.get_row_indices(row)) add_reader(readers[index], observations[row]);
      }
    }
    for (const LatentVariable& other : latents_) {
      if (!other.depends_on(target)) continue;
      const Incidence incidence = target.compute_incidence(collect_inputs(*other.prior), other.prior->row_count);
      for (const auto* indices : {&incidence.shared, &incidence.indices}) {
        for (const Position index : *indices) readers[index] = kMultipleReaders;
      }
    }
    return readers;
  }

  // Marginalises one local element per observation in each round.
  void marginalise_local(const LatentVariable& latent) {
    constexpr std::size_t kMaxLocalElements = 8;
    if (problem_.find_improper_prior(latent.elements) != nullptr) return;
    if (!latent.is_elementwise()) return marginalise_local_multivariate(latent);
    if (latent.prior && (latent.prior->get_width() > 1 || has_unnormalised_truncation(*latent.prior))) return;
    const std::vector<Position> readers = find_sole_readers(latent);
    std::vector<std::size_t> local_counts(observation_count_);
    std::map<std::size_t, std::vector<Position>> rounds;
    for (std::size_t index = 0; index < readers.size(); ++index) {
      if (readers[index] >= 0 && ++local_counts[readers[index]] <= kMaxLocalElements)
        rounds[local_counts[readers[index]]].push_back(static_cast<Position>(index));
    }
    for (const auto& round : rounds) {
      const IndexList indices(round.second);
      const LatentVariable part = latent.select_elements(indices);
      if (!try_marginalise(part,
                           IndexList::generate(indices.size(), [&](std::size_t i) { return readers[indices[i]]; })))
        return;
      remove_latent_elements(part.elements);
    }
  }

  // Simplexes or matrices, if each belongs to a different observation.
  void marginalise_local_multivariate(const LatentVariable& latent) {
    const std::vector<Position> readers = find_sole_readers(latent);
    const std::size_t width = get_shape_size(latent.shape);
    std::vector<Position> owners(readers.size() / width, kInvalidIndex);
    for (std::size_t index = 0; index < readers.size(); ++index) {
      if (readers[index] != kInvalidIndex) add_reader(owners[index / width], readers[index]);
    }
    const IndexList observations(std::move(owners));
    const bool are_distinct =
        observations.get_min() >= 0 && find_unique(observations).values.size() == observations.size();
    if (are_distinct && try_marginalise(latent, observations)) remove_latent_elements(latent.elements);
  }

  bool try_marginalise(const LatentVariable& latent, const IndexList& observations) {
    ElementSet target(latent.elements);
    LikelihoodTerms remaining = terms_;
    if (latent.prior) add_terms(*latent.prior, observations, remaining);
    const LikelihoodTerms readers = extract_readers(remaining, target);
    const JointDensity local{{latent}, get_factors(readers)};
    std::optional<std::vector<Factor>> marginal_factors;
    if (const auto values = find_finite_support(latent); values && is_within_node_limit(local.factors, *values)) {
      marginal_factors = {
          {EnumerationWeights(latent, *values, local.factors).make_log_normaliser(), target.size(), latent.span}};
    } else if (const auto truncated = derive_truncated_prior(latent, local)) {
      marginal_factors = marginalise_conjugate(latent, *truncated);
    } else if (auto result = derive_conjugate_conditional(latent, local, problem_.state_allocator);
               result.index() == 0) {
      marginal_factors = marginalise_conjugate(latent, std::get<ConjugateConditional>(std::move(result)));
    }
    if (!marginal_factors) return false;
    // The first factor has one row per element; any others are the readers evaluated at a central value.
    for (std::size_t k = 0; k < marginal_factors->size(); ++k)
      remaining.push_back({(*marginal_factors)[k], k == 0 ? observations : readers[k - 1].observations});
    terms_ = std::move(remaining);
    return true;
  }

  [[nodiscard]] JointDensity make_joint_density(LikelihoodTerms terms) const {
    for (const LatentVariable& latent : latents_)
      add_terms(*latent.prior, IndexList::make_repeated(0, latent.prior->row_count), terms);
    return {latents_, get_factors(terms)};
  }

  // One observation can almost determine a shared state, as a sighting determines that a site is occupied. The draws
  // then never contain the other values that the state could take without that observation, and importance weights
  // cannot correct for it.
  void marginalise_shared() {
    constexpr std::size_t kMaxColours = 8;
    constexpr std::size_t kMaxReadersPerElement = 500;
    std::vector<LatentVariable> finite_latents = latents_;
    std::erase_if(finite_latents, [](const LatentVariable& latent) { return !find_finite_support(latent); });
    if (finite_latents.empty()) return;
    std::ranges::stable_sort(finite_latents, std::greater<>(),
                             [](const LatentVariable& latent) { return latent.elements.size(); });
    if (marginalise_markov_chains(group_by_variable(finite_latents)[0])) return;
    const JointDensity joint = make_joint_density(terms_);
    std::vector<bool> processed(observation_count_);
    LikelihoodTerms marginalised;
    for (const LatentVariable& latent : finite_latents) {
      ElementSet target(latent.elements);
      const std::vector<Factor> factors = joint.select_factors_reading(target);
      const auto has_too_many_readers = [&](const Factor& factor) {
        return factor.row_count > kMaxReadersPerElement * target.size();
      };
      if (std::ranges::any_of(factors, has_too_many_readers) ||
          !is_within_node_limit(factors, *find_finite_support(latent)))
        continue;
      const std::vector<IndexList> colours = colour_elements(target, collect_columns(factors));
      for (std::size_t k = 0; k < std::min(colours.size(), kMaxColours); ++k)
        marginalise_conditionally(latent.select_elements(colours[k]), joint, processed, marginalised);
    }
    terms_.insert(terms_.end(), marginalised.begin(), marginalised.end());
  }

  // The states of Markov chains are marginalised jointly: 1 / p(y[i] | y[-i]) is the posterior mean of 1 / p(y[i] | its
  // state). The probability of each state is the derivative of the log normalising constant with respect to a log
  // weight added to that state.
  bool marginalise_markov_chains(std::span<const LatentVariable> variable) {
    constexpr double kMaxLogRatio = 100;  // so that no state's probability underflows
    ElementSet target(collect_elements(variable));
    if (!DiscreteForest::try_build(variable, make_joint_density(terms_))) return false;
    LikelihoodTerms remaining = terms_;
    const LikelihoodTerms local_terms = extract_readers(remaining, target);
    std::vector<Position> observation_elements(observation_count_, kInvalidIndex);
    for (const auto& [factor, observations] : local_terms) {
      const std::optional<IndexList> owners = target.find_row_elements(factor.value, factor.row_count);
      for (std::size_t row = 0; row < factor.row_count; ++row) {
        if (!owners) return false;
        const Position previous = std::exchange(observation_elements[observations[row]], (*owners)[row]);
        if (previous != kInvalidIndex && previous != (*owners)[row]) return false;
      }
    }
    const IndexList observations = IndexList::find_all(
        observation_count_, [&](std::size_t i) { return observation_elements[i] != kInvalidIndex; });
    const std::size_t size = observations.size();
    if (size == 0) return false;
    const Expr states = make_load(target.get_elements().take(IndexList(observation_elements).take(observations)));
    Range range = kEmptyRange;
    for (const LatentVariable& latent : variable) range = range | latent.range;
    std::vector<Expr> log_likelihoods;
    Expr max_log_likelihood = -kInfinity;
    while (range.lower + static_cast<double>(log_likelihoods.size()) <= range.upper) {
      const double value = range.lower + static_cast<double>(log_likelihoods.size());
      log_likelihoods.push_back(
          replace_nan_with_log_zero(take(sum_terms_at(local_terms, {value, target.get_elements()}), observations)));
      max_log_likelihood = max(max_log_likelihood, log_likelihoods.back());
    }
    const IndexList weights = problem_.state_allocator.allocate(log_likelihoods.size() * size);  // they stay zero
    std::vector<Expr> weighted;
    for (std::size_t k = 0; k < log_likelihoods.size(); ++k) {
      log_likelihoods[k] = max(log_likelihoods[k], max_log_likelihood - kMaxLogRatio);
      weighted.push_back(log_likelihoods[k] + make_load(weights.take(IndexList::make_strided(k * size, size))));
    }
    const Span& span = variable[0].span;
    const LikelihoodTerm emissions{{select(states, static_cast<Position>(range.lower), weighted), size, span},
                                   observations};
    const auto forest = DiscreteForest::try_build(variable, make_joint_density({emissions}));
    if (!forest) return false;
    const Expr probabilities = make_substitution({{0, weights}})(make_gradient(forest->make_log_normaliser(), weights));
    Expr mean = 0;
    for (std::size_t k = 0; k < log_likelihoods.size(); ++k)
      mean +=
          gather(probabilities, IndexList::make_strided(k * size, size)) * exp(max_log_likelihood - log_likelihoods[k]);
    remaining.push_back({{max_log_likelihood - log(mean), size, span}, observations});
    terms_ = std::move(remaining);
    return true;
  }

  // The sum of `terms` for each observation, with `assignment` substituted.
  [[nodiscard]] Expr sum_terms_at(const LikelihoodTerms& terms, const IndexedValues& assignment) const {
    Rewriter substitute_values = make_substitution({assignment});
    std::vector<IndexedValues> contributions;
    for (const LikelihoodTerm& term : terms)
      contributions.push_back({substitute_values(term.factor.value), term.observations});
    return scatter_add(contributions, observation_count_);
  }

  // The ratio of the total mass over an element's values with the observation to that without it.
  void marginalise_conditionally(const LatentVariable& latent, const JointDensity& joint, std::vector<bool>& processed,
                                 LikelihoodTerms& marginalised) {
    const auto clamp_to_finite = [](const Expr& e) { return max(replace_nan_with_log_zero(e), kLogImpossible); };
    const std::optional<FiniteSupport> values = find_finite_support(latent);
    if (!values) return;
    ElementSet target(latent.elements);
    std::vector<Position> observation_elements(observation_count_, kInvalidIndex);
    LikelihoodTerms local_terms = extract_rows(terms_, [&](const LikelihoodTerm& term) {
      const Incidence incidence = target.compute_incidence(term.factor.value, term.factor.row_count);
      return IndexList::find_all(term.factor.row_count, [&](std::size_t row) {
        const std::span<const Position> indices =
            incidence.shared.empty() ? incidence.get_row_indices(row) : incidence.shared;
        if (indices.empty() || processed[term.observations[row]]) return false;
        Position& element = observation_elements[term.observations[row]];
        if (element == kInvalidIndex) element = indices[0];
        return element == indices[0];
      });
    });
    if (local_terms.empty()) return;
    const IndexList observations = IndexList::find_all(
        observation_count_, [&](std::size_t i) { return observation_elements[i] != kInvalidIndex; });
    const IndexList elements = IndexList(observation_elements).take(observations);
    for (std::size_t i = 0; i < observations.size(); ++i) processed[observations[i]] = true;
    std::vector<Factor> factors = joint.select_factors_reading(target);
    for (Factor& factor : factors) factor.value = clamp_to_finite(factor.value);
    for (LikelihoodTerm& term : local_terms) term.factor.value = clamp_to_finite(term.factor.value);
    std::vector<Expr> full_log_weights;
    std::vector<Expr> loo_log_weights;
    for (std::size_t k = 0; k < values->count; ++k) {
      const Expr value = values->first + static_cast<double>(k);
      full_log_weights.push_back(take(make_log_weight(latent, factors, value), elements));
      loo_log_weights.push_back(full_log_weights.back() -
                                take(sum_terms_at(local_terms, {value, latent.elements}), observations));
    }
    const auto make_log_total = [&](const std::vector<Expr>& weights) {
      return EnumerationWeights(*values, elements.size(), weights).make_log_normaliser();
    };
    marginalised.push_back(
        {{make_log_total(full_log_weights) - make_log_total(loo_log_weights), elements.size(), latent.span},
         observations});
  }

  Problem& problem_;
  std::size_t observation_count_;
  std::vector<LatentVariable> latents_;  // not yet marginalised
  LikelihoodTerms terms_;
};

}  // namespace

IndexList PointwiseLikelihood::get_required_elements() const {
  std::vector<Expr> roots{log_likelihood};
  for (const IndexedValues& slack : slacks) roots.push_back(slack.values);
  return find_read_elements(roots);
}

std::variant<PointwiseLikelihood, std::string> make_pointwise_likelihood(Problem& problem,
                                                                         const Observations& observations) {
  const auto is_fixed = [](const IndexedValues& entry) {
    return entry.values.is_constant();
  };  // e.g. a proportion fixed at 0
  if (!std::ranges::all_of(problem.joint.determined, is_fixed))
    return "an observed total determines some of the parameters";
  return PointwiseBuilder(problem, observations).build();
}

}  // namespace conjux
