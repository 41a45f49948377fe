#include "runtime/analysis/parameter_transform.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "runtime/analysis/enumeration_weights.hpp"
#include "runtime/expr/block_function.hpp"
#include "runtime/expr/matrix.hpp"

namespace conjux {
namespace {

// A value that was rounded onto its bound still maps to a finite coordinate.
constexpr double kMinBoundDistance = 1e-300;

struct VariableTransform {
  Expr value;
  Expr inverse;
  Expr log_jacobian = 0;
};

// The indices of the free elements within one value.
IndexList find_free_elements(const LatentVariable& latent) {
  const std::size_t size = get_shape_size(latent.shape);
  if (latent.shape.size() < 2) return IndexList::make_identity(latent.is_elementwise() ? 1 : size - 1);
  const std::size_t order = latent.shape[0];
  const std::size_t diagonal_offset = latent.domain == Domain::Correlation ? 1 : 0;
  return IndexList::find_all(size, [&](std::size_t i) { return i % order + diagonal_offset <= i / order; });
}

// An array with `u` as its free elements and `fill_value` elsewhere.
Array scatter_free_elements(const Array& u, const IndexList& free_indices, const Shape& shape, const Expr& fill_value,
                            bool symmetric = false) {
  const IndexLookup lookup(free_indices);
  const IndexList source = IndexList::generate(get_shape_size(shape), [&](std::size_t i) {
    Position at = lookup(static_cast<Position>(i));
    if (at == kInvalidIndex && symmetric) at = lookup(static_cast<Position>(i % shape[0] * shape[0] + i / shape[0]));
    return at == kInvalidIndex ? static_cast<Position>(free_indices.size()) : at;
  });
  return take_elements(concatenate_arrays(std::array{u, Array{fill_value, {}, u.row_count}}), source, shape);
}

VariableTransform make_simplex_transform(const Array& x, const Array& u, const IndexList& free_indices) {
  const Array ratios = scatter_free_elements(u, free_indices, x.shape, 0);
  const Array logs = map(ratios, make_scalar(log_sum_exp(ratios)), std::minus<>());
  const Array inverse =
      map(take_elements(x, free_indices, u.shape), make_scalar(x.get_element(x.size() - 1)), std::divides<>());
  return {exp(logs.cells), log(inverse.cells), sum(logs)};
}

Array generate_constant_array(const Shape& shape, const std::function<double(std::size_t)>& generate_element) {
  std::vector<double> values(get_shape_size(shape));
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = generate_element(i);
  return {make_constant(std::move(values)), shape};
}

// X = L L', with the diagonal of L on the log scale.
VariableTransform make_positive_definite_transform(const Array& x, const Array& u, const IndexList& free_indices) {
  const std::size_t order = x.shape[0];
  const Array on_diagonal =
      generate_constant_array(u.shape, [&](std::size_t i) { return free_indices[i] % (order + 1) == 0 ? 1 : 0; });
  const auto map_diagonal = [&](const Array& a, Expr (*function)(const Expr&)) {
    return map(on_diagonal, a, [&](const Expr& is, const Expr& e) { return if_else(is, function(e), e); });
  };
  const Array lower = scatter_free_elements(map_diagonal(u, exp), free_indices, x.shape, 0);
  const Array powers = generate_constant_array(u.shape, [&](std::size_t i) {
    const std::size_t row = free_indices[i] / order;
    return on_diagonal.cells.at(i) * static_cast<double>(order - row + 1);
  });
  return {matmul(lower, transpose(lower)).cells,
          map_diagonal(take_elements(cholesky(x), free_indices, u.shape), log).cells,
          sum(map(powers, u, std::multiplies<>())) + static_cast<double>(order) * std::numbers::ln2};
}

// X = L L', where each row of L is (sinh u, 1), scaled to unit length.
VariableTransform make_correlation_transform(const Array& x, const Array& u, const IndexList& free_indices) {
  const std::size_t order = x.shape[0];
  const Array identity = generate_constant_array(x.shape, [&](std::size_t i) { return i % (order + 1) == 0 ? 1 : 0; });
  const Array raw =
      map(scatter_free_elements(u.with_values(0.5 * (expm1(u.cells) - expm1(-u.cells))), free_indices, x.shape, 0),
          identity, std::plus<>());
  const Array row_norms{sqrt(sum({square(raw.cells), {order}, raw.row_count * order})), {order}, raw.row_count};
  const Array lower =
      map(raw, take_elements(row_norms, IndexList::repeat_each(order, order), x.shape), std::divides<>());
  const Array factor = cholesky(x);
  const IndexList pivots =
      IndexList::generate(free_indices.size(), [&](std::size_t i) { return free_indices[i] / order * (order + 1); });
  const Expr ratio = take_elements(factor, free_indices, u.shape).cells / take_elements(factor, pivots, u.shape).cells;
  const Expr log_cosh = log_add_exp(u.cells, -u.cells) - std::numbers::ln2;
  return {
      scatter_free_elements(take_elements(matmul(lower, transpose(lower)), free_indices, u.shape), free_indices,
                            x.shape, 1, true)
          .cells,
      (2 * less(0, ratio) - 1) * log(abs(ratio) + sqrt(square(ratio) + 1)),
      sum(u.with_values(log_cosh)) - static_cast<double>(order + 1) * sum(row_norms.with_values(log(row_norms.cells)))};
}

VariableTransform make_structured_transform(const LatentVariable& latent, const Expr& u, CoordinateKind kind) {
  const IndexList free_indices = find_free_elements(latent);
  const std::size_t row_count = latent.elements.size() / get_shape_size(latent.shape);
  const Array x{make_load(latent.elements), latent.shape, row_count};
  const Array coordinates{u, {free_indices.size()}, row_count};
  if (free_indices.empty()) return {1, 0};
  if (kind == CoordinateKind::Constrained) {
    const bool is_simplex = latent.domain == Domain::Simplex;
    return {
        scatter_free_elements(coordinates, free_indices, x.shape, is_simplex ? 1 - sum(coordinates) : 1, !is_simplex)
            .cells,
        take_elements(x, free_indices, coordinates.shape).cells};
  }
  if (latent.domain == Domain::Simplex) return make_simplex_transform(x, coordinates, free_indices);
  return latent.domain == Domain::Correlation ? make_correlation_transform(x, coordinates, free_indices)
                                              : make_positive_definite_transform(x, coordinates, free_indices);
}

class TransformBuilder {
 public:
  TransformBuilder(std::span<const LatentVariable> latents, CoordinateKind kind, StateAllocator& allocator)
      : pending_(latents), kind_(kind), allocator_(allocator) {
    transform_.elements = collect_elements(latents);
  }

  // Variables that are whitened jointly come last.
  ParameterTransform build(const WhiteningTransform* whitening) && {
    const auto count_coordinates = [](const LatentVariable& u) {
      return u.elements.size() / get_shape_size(u.shape) * find_free_elements(u).size();
    };
    std::size_t coordinate_count = 0;
    for (const LatentVariable& latent : pending_) coordinate_count += count_coordinates(latent);
    transform_.coordinates = allocator_.allocate(coordinate_count);
    std::vector<Column> inverses;
    std::size_t first = 0;
    for (; pending_.size() > (whitening != nullptr ? whitening->latents.size() : 0); pending_ = pending_.subspan(1)) {
      const LatentVariable& latent = pending_[0];
      const std::size_t count = count_coordinates(latent);
      const Expr u = count == 0 ? 0 : make_load(transform_.coordinates.take(IndexList::make_strided(first, count)));
      const VariableTransform variable_transform =
          latent.is_elementwise() ? make_elementwise_transform(latent, u) : make_structured_transform(latent, u, kind_);
      transform_.values.push_back({variable_transform.value, latent.elements});
      transform_.log_jacobians.push_back(
          {variable_transform.log_jacobian, latent.elements.size() / get_shape_size(latent.shape)});
      if (count > 0) inverses.push_back({variable_transform.inverse, count});
      first += count;
    }
    if (whitening != nullptr) {
      const auto& [latents, precision, shift, maps] = *whitening;
      const IndexList elements = collect_elements(latents);
      const Expr u = make_load(transform_.coordinates.take(IndexList::make_strided(first, elements.size())));
      const Expr solved =
          apply_blockwise(maps.unwhiten, {substitute_coordinates(precision), substitute_coordinates(shift), u}, 1);
      transform_.values.push_back({gather(solved, IndexList::make_identity(elements.size())), elements});
      transform_.log_jacobians.push_back({-0.5 * gather(solved, IndexList::make_single(elements.size())), 1});
      inverses.push_back({apply_blockwise(maps.whiten, {precision, shift, make_load(elements)}, 1), elements.size()});
    }
    transform_.inverse = concat(inverses);
    return std::move(transform_);
  }

 private:
  bool is_resolved(const Expr& e) { return e.is_constant() || !ElementSet(collect_elements(pending_)).is_read_by(e); }
  Expr substitute_coordinates(const Expr& e) {
    return e.is_constant() || transform_.values.empty() ? e : make_substitution(transform_.values)(e);
  }

  // An unresolved or infinite bound is replaced by the looser `fallback`; the model's conditions still enforce it.
  Expr resolve_bound(const Expr& bound, double fallback) {
    return is_resolved(bound) && !has_non_finite_constant(bound) ? bound : fallback;
  }

  // Partially non-centres the variable, or its logarithm if `on_log_scale`.
  std::optional<VariableTransform> make_noncentred_transform(const LatentVariable& latent, const Expr& u,
                                                             bool on_log_scale) {
    const Distribution* distribution = latent.prior ? latent.prior->distribution.get_single_branch() : nullptr;
    if (kind_ != CoordinateKind::Noncentred || distribution == nullptr || distribution->family->rank > 0) return {};
    const auto& parameters =
        on_log_scale ? distribution->family->location_and_scale_of_log : distribution->family->location_and_scale;
    if (!parameters) return {};
    const auto [location, scale] = parameters(distribution->get_arguments());
    if (!is_resolved(location) || !is_resolved(scale) || !ElementSet(transform_.elements).is_read_by(scale))
      return std::nullopt;
    const Expr x = on_log_scale ? log(max(make_load(latent.elements), kMinBoundDistance)) : make_load(latent.elements);
    const std::size_t size = latent.elements.size();
    const PartialNoncentring& noncentring = transform_.noncentrings.emplace_back(
        PartialNoncentring{allocator_.allocate(size), allocator_.allocate(size), allocator_.allocate(size), x, location,
                           1 / square(scale), latent.prior->build_log_density() + (on_log_scale ? x : 0), u->index});
    const Expr prior_precision = make_load(noncentring.enabled) * noncentring.precision;
    const Expr likelihood_precision =
        make_load(noncentring.likelihood_precision) + (1 - make_load(noncentring.enabled));
    const Expr log_sd = -0.5 * log(prior_precision + likelihood_precision);
    const Expr sd = exp(log_sd);
    const Expr shift = (make_load(noncentring.likelihood_shift) - likelihood_precision * location) * sd;
    // In this form, value - location in the prior simplifies to the second term, which may be too small to change the
    // sum.
    const Expr value =
        substitute_coordinates(location) + substitute_coordinates(sd) * (substitute_coordinates(shift) + u);
    return VariableTransform{on_log_scale ? exp(value) : value, (x - location) / sd - shift,
                             substitute_coordinates(log_sd) + (on_log_scale ? value : 0)};
  }

  VariableTransform make_elementwise_transform(const LatentVariable& latent, const Expr& u) {
    const Expr x = make_load(latent.elements);
    if (latent.is_discrete())
      return {floor(u), x + make_uniform_draw(x->row_count),
              make_log_support_indicator(latent, floor(u), IndexList::make_identity(x->row_count))};
    if (kind_ == CoordinateKind::Constrained)
      return {u, x, make_log_support_indicator(latent, u, IndexList::make_identity(x->row_count))};
    const Expr lower = resolve_bound(latent.support.lower, latent.range.lower);
    const Expr upper = resolve_bound(latent.support.upper, latent.range.upper);
    if (lower.equals(-kInfinity) && upper.equals(kInfinity))
      return make_noncentred_transform(latent, u, false).value_or(VariableTransform{u, x});
    if (auto variable_transform =
            lower.equals(0) && upper.equals(kInfinity) ? make_noncentred_transform(latent, u, true) : std::nullopt)
      return *variable_transform;
    const auto log_distance = [](const Expr& distance) { return log(max(distance, kMinBoundDistance)); };
    if (upper.equals(kInfinity)) return {substitute_coordinates(lower) + exp(u), log_distance(x - lower), u};
    if (lower.equals(-kInfinity)) return {substitute_coordinates(upper) - exp(u), log_distance(upper - x), u};
    const Expr width = substitute_coordinates(upper - lower);
    return {substitute_coordinates(lower) + width * inv_logit(u), log_distance(x - lower) - log_distance(upper - x),
            log(width) + u - 2 * softplus(u)};
  }

  std::span<const LatentVariable> pending_;
  CoordinateKind kind_;
  StateAllocator& allocator_;
  ParameterTransform transform_;
};

}  // namespace

Expr ParameterTransform::concatenate_values() const {
  std::vector<Column> columns;
  for (const IndexedValues& variable_values : values)
    columns.push_back({variable_values.values, variable_values.indices.size()});
  return concat(columns);
}

IndexList ParameterTransform::find_source_elements(std::size_t coordinate) const {
  const IndexList read_elements = find_read_elements(std::array{take(inverse, IndexList::make_single(coordinate))});
  return read_elements.take(find_indices_in(read_elements, elements));
}

Expr ParameterTransform::transform_log_density(const Expr& log_density) const {
  Expr result = make_substitution(values)(log_density);
  for (const auto& [log_jacobian, rows] : log_jacobians) result += sum_rows(log_jacobian, rows);
  return result;
}

ParameterTransform make_parameter_transform(std::span<const LatentVariable> latents, CoordinateKind kind,
                                            StateAllocator& allocator, const WhiteningTransform* whitening) {
  if (whitening == nullptr) return TransformBuilder(latents, kind, allocator).build(nullptr);
  std::vector<LatentVariable> ordered(latents.begin(), latents.end());
  std::erase_if(ordered, [whitened = IndexLookup(collect_elements(whitening->latents))](const LatentVariable& latent) {
    return whitened.overlaps(latent.elements);
  });
  ordered.insert(ordered.end(), whitening->latents.begin(), whitening->latents.end());
  return TransformBuilder(ordered, kind, allocator).build(whitening);
}

bool has_gradient(const Expr& e) {
  return std::ranges::none_of(
      collect_nodes(e), [](const Expr& node) { return node->kind == Kind::Block && node->block_function->is_opaque; });
}

}  // namespace conjux
