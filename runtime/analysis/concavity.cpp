#include "runtime/analysis/concavity.hpp"

#include <algorithm>
#include <cmath>
#include <optional>
#include <vector>

#include "runtime/expr/block_function.hpp"
#include "runtime/expr/matrix.hpp"
#include "runtime/expr/scan.hpp"

namespace conjux {
namespace {

// An affine function is both; a function of unknown curvature is neither.
struct Curvature {
  bool is_convex = false;
  bool is_concave = false;

  [[nodiscard]] bool is_affine() const { return is_convex && is_concave; }
  Curvature operator-() const { return {is_concave, is_convex}; }
  friend Curvature operator+(const Curvature& a, const Curvature& b) {
    return {a.is_convex && b.is_convex, a.is_concave && b.is_concave};
  }
};

constexpr Curvature kAffine{true, true};
constexpr Curvature kConvex{true, false};
constexpr Curvature kConcave{false, true};

class CurvatureAnalyser {
 public:
  CurvatureAnalyser(ElementSet& target, std::span<const LatentVariable> latents)
      : target_(target), compute_range_([latents](const IndexList& elements) {
          Range range = kEmptyRange;
          for (const LatentVariable& latent : latents) {
            if (latent.elements.get_min() <= elements.get_max() && elements.get_min() <= latent.elements.get_max())
              range = range | latent.range;
          }
          return range.lower <= range.upper ? range : Range{};
        }) {}

  Curvature analyse(const Expr& root) {
    for (const Expr& e : collect_nodes(root, target_.get_read_predicate())) {
      if (cache_.find(e) == nullptr) cache_.insert(e, compute_curvature(e));
    }
    return get_curvature(root);
  }

 private:
  Curvature get_curvature(const Expr& e) { return target_.is_read_by(e) ? *cache_.find(e) : kAffine; }

  Curvature combine_arguments(const Expr& e, std::size_t first = 0) {
    Curvature result = kAffine;
    for (std::size_t k = first; k < e->args.size(); ++k) result = result + get_curvature(e[k]);
    return result;
  }

  Curvature scale_curvature(const Curvature& curvature, const Expr& weight) {
    if (target_.is_read_by(weight)) return {};
    if (curvature.is_affine()) return kAffine;
    const Range range = compute_range_(weight);
    return range.lower >= 0 ? curvature : range.upper <= 0 ? -curvature : Curvature{};
  }

  // Of a function that is convex, and increasing in the absolute value of `e`.
  Curvature compose_even_convex(const Expr& e) {
    const Curvature inner = get_curvature(e);
    return inner.is_affine() || (inner.is_convex && compute_range_(e).lower >= 0) ? kConvex : Curvature{};
  }

  bool is_convex_set(const Expr& condition) {
    return (condition.is(Op::Less) || condition.is(Op::LessEqual)) &&
           (get_curvature(condition[0]) + -get_curvature(condition[1])).is_convex;
  }

  Curvature compute_power_curvature(const Expr& base, const Expr& exponent) {
    if (target_.is_read_by(exponent) || compute_range_(base).lower < 0) return {};
    const Range power = compute_range_(exponent);
    if (power.lower >= 1) return get_curvature(base) + kConvex;
    if (power.upper <= 0) return -get_curvature(base) + kConvex;
    return power.lower >= 0 && power.upper <= 1 ? get_curvature(base) + kConcave : Curvature{};
  }

  Curvature compute_operation_curvature(const Expr& e) {
    const Curvature first = get_curvature(e[0]);
    switch (e->op) {
      case Op::Neg:
        return -first;
      case Op::Add:
        return combine_arguments(e);
      case Op::Sub:
        return first + -get_curvature(e[1]);
      case Op::Mul:
        return target_.is_read_by(e[0]) ? scale_curvature(first, e[1]) : scale_curvature(get_curvature(e[1]), e[0]);
      case Op::Div:
        return target_.is_read_by(e[0]) ? scale_curvature(first, e[1])
                                        : scale_curvature(compute_power_curvature(e[1], -1), e[0]);
      case Op::Pow:
        return compute_power_curvature(e[0], e[1]);
      case Op::Abs:
      case Op::Square:
        return compose_even_convex(e[0]);
      case Op::Exp:
      case Op::Expm1:
      case Op::Softplus:
      case Op::LogAddExp:
      case Op::Max:
        return combine_arguments(e) + kConvex;
      case Op::Log:
        return is_convex_set(e[0]) ? kConcave : first + kConcave;
      case Op::Log1p:
      case Op::Sqrt:
      case Op::LogPhi:
      case Op::Min:
        return combine_arguments(e) + kConcave;
      case Op::Log1mExp:
        return -first + kConcave;
      case Op::LogGamma:
        return first.is_affine() && compute_range_(e[0]).lower >= 0 ? kConvex : Curvature{};
      default:
        return {};
    }
  }

  Curvature compute_curvature(const Expr& e) {
    switch (e->kind) {
      case Kind::Load:
        return kAffine;
      case Kind::Apply:
        return compute_operation_curvature(e);
      case Kind::Gather:
      case Kind::Concat:
        return combine_arguments(e);
      case Kind::Reduce:
        return get_curvature(e[0]) + (e->op == Op::Add ? kAffine : e->op == Op::Max ? kConvex : kConcave);
      case Kind::Scan: {
        std::vector<std::optional<Expr>> directions;
        for (const Expr& input : e->args)
          directions.push_back(target_.is_read_by(input) ? std::optional<Expr>(0) : std::nullopt);
        return combine_arguments(e).is_affine() && make_linear_scan(e, directions) ? kAffine : Curvature{};
      }
      case Kind::DynamicGather:
      case Kind::ScatterAdd:
      case Kind::Select:
        return target_.is_read_by(e[0]) ? Curvature{} : combine_arguments(e, 1);
      case Kind::Block:
        return e->block_function->name == kLogDetFunctionName && get_curvature(e[0]).is_affine() ? kConcave
                                                                                                 : Curvature{};
      default:
        return {};
    }
  }

  ElementSet& target_;
  RangeAnalyser compute_range_;
  ExprCache<Curvature> cache_;
};

}  // namespace

bool is_log_concave(std::span<const Factor> factors, ElementSet& target, std::span<const LatentVariable> latents) {
  CurvatureAnalyser analyser(target, latents);
  return std::ranges::all_of(factors, [&](const Factor& factor) { return analyser.analyse(factor.value).is_concave; });
}

bool is_log_concave(const JointDensity& joint) {
  if (std::ranges::any_of(joint.latents, &LatentVariable::is_discrete)) return false;
  ElementSet target(collect_elements(joint.latents));
  return is_log_concave(joint.factors, target, joint.latents);
}

}  // namespace conjux
