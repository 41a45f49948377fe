#include "runtime/mcmc/rejection_sampler.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "runtime/types/tuning/exact.hpp"

namespace conjux {
namespace {

struct EnvelopeSegment {
  double lower;
  double upper;
  double squeeze_ratio;  // a lower bound on the density, relative to the segment's upper bound
  double log_upper_bound;
};

struct Envelope {
  std::vector<EnvelopeSegment> segments;
  std::vector<double> cumulative_mass;  // up to the end of each segment
  Program density;
  Position element;
};

class RejectionKernel final : public TransitionKernel {
 public:
  RejectionKernel(std::shared_ptr<const Envelope> envelope, ChainState& chain)
      : envelope_(std::move(envelope)), density_(envelope_->density, chain.state), chain_(chain) {}

  void run_step() override {
    const auto& [segments, cumulative_mass, density, element] = *envelope_;
    for (Random& random = chain_.random;;) {
      const EnvelopeSegment& segment =
          segments[std::ranges::lower_bound(cumulative_mass, random.uniform() * cumulative_mass.back()) -
                   cumulative_mass.begin()];
      chain_.state[element] = segment.lower + (segment.upper - segment.lower) * random.uniform();
      chain_.cost_ns += 40;
      const double level = random.uniform();
      if (level < segment.squeeze_ratio) return;
      density_.run();
      if (std::log(level) < density_[0][0] - segment.log_upper_bound) return;
    }
  }

 private:
  std::shared_ptr<const Envelope> envelope_;
  Evaluator density_;
  ChainState& chain_;
};

KernelFactory make_kernel_factory(Envelope envelope) {
  return [shared = std::make_shared<const Envelope>(std::move(envelope))](ChainState& chain) {
    return std::make_unique<RejectionKernel>(shared, chain);
  };
}

}  // namespace

KernelFactory make_table_kernel_factory(const std::vector<std::pair<double, double>>& table, Position element) {
  Envelope envelope{.density = Program({{0, 1}}), .element = element};
  double sum = 0;
  for (const auto& [value, probability] : table) {
    envelope.segments.push_back({value, value, 1, 0});
    envelope.cumulative_mass.push_back(sum += probability);
  }
  return make_kernel_factory(std::move(envelope));
}

KernelFactory make_rejection_kernel_factory(const UnivariateDensity& univariate,
                                            const std::vector<std::pair<double, double>>& nodes, double log_mass,
                                            const Program& density, Position element) {
  using Point = std::pair<double, double>;
  const auto evaluate_point = [&](double x) {
    return Point(x, std::fmax(std::exp(univariate.log_density(x) - log_mass), 0));
  };
  std::vector<Point> pending;
  for (const auto& node : nodes) pending.push_back(evaluate_point(node.first));
  for (const auto& [bound, inner] :
       {std::pair(univariate.lower, nodes.front().first), {univariate.upper, nodes.back().first}}) {
    if (std::isfinite(bound)) pending.push_back(evaluate_point(std::lerp(bound, inner, 1e-9)));
  }
  std::erase_if(pending, [](const Point& point) { return std::isinf(point.second); });
  std::ranges::sort(pending, std::greater<>());
  Envelope envelope{.density = density, .element = element};
  double envelope_mass = 0;
  double mass_estimate = 0;
  while (pending.size() > 1) {
    const Point left = pending.back();
    const Point right = pending.end()[-2];
    const double width = right.first - left.first;
    const double middle = std::midpoint(left.first, right.first);
    const auto [low, high] = std::minmax(left.second, right.second);
    if (((high - low) * width > kDefaultRejectionSamplerTuning.max_gap_mass ||
         high * width > kDefaultRejectionSamplerTuning.max_segment_mass) &&
        middle > left.first && middle < right.first) {
      pending.insert(pending.end() - 1, evaluate_point(middle));
      continue;
    }
    pending.pop_back();
    if (high == 0) continue;
    envelope.segments.push_back(
        {left.first, right.first,
         low / (high * kDefaultRejectionSamplerTuning.envelope_margin * kDefaultRejectionSamplerTuning.envelope_margin),
         std::log(high * kDefaultRejectionSamplerTuning.envelope_margin) + log_mass});
    envelope.cumulative_mass.push_back(envelope_mass += high * width);
    mass_estimate += 0.5 * (low + high) * width;
  }
  return std::abs(mass_estimate - 1) < 3e-3 ? make_kernel_factory(std::move(envelope)) : KernelFactory{};
}

}  // namespace conjux
