// Implements Sampler, and BoundModel::run as one uninterrupted call of the same code.
#include <algorithm>
#include <utility>

#include "runtime/api/conjux.hpp"
#include "runtime/api/options.hpp"
#include "runtime/api/validation.hpp"
#include "runtime/expr/context.hpp"

namespace conjux {

class SamplerState {
 public:
  SamplerState(BoundModel model, Settings settings) : model_(std::move(model)), settings_(std::move(settings)) {
    validate_settings(settings_);
    require_statements(*model_.model_->program);
    OutputRequest request = make_output_request(settings_);
    request.monitors.extra_names.append_range(model_.predicted_names_);
    const ExprScope scope(model_.model_->context);
    inference_ = std::make_unique<Inference>(*model_.model_, make_inference_options(settings_), std::move(request));
  }
  SamplerState(const SamplerState&) = delete;
  SamplerState& operator=(const SamplerState&) = delete;
  ~SamplerState() = default;

  [[nodiscard]] Inference& get_inference() const { return *inference_; }
  [[nodiscard]] const Settings& get_settings() const { return settings_; }

  [[nodiscard]] Posterior summarise(bool moves_draws) const {
    Posterior posterior =
        model_.attach_estimators(moves_draws ? std::move(*inference_).summarise() : inference_->summarise(), settings_);
    posterior.notes.append_range(model_.notes_);
    return posterior;
  }

 private:
  BoundModel model_;
  Settings settings_;
  std::unique_ptr<Inference> inference_;
};

Posterior BoundModel::run(const Settings& settings) const {
  const SamplerState state(*this, settings);
  state.get_inference().advance();
  return state.summarise(true);
}

Sampler::Sampler(BoundModel model, Settings settings) {
  settings.want_draws = true;
  state_ = std::make_unique<SamplerState>(std::move(model), std::move(settings));
}

Sampler::Sampler(Sampler&&) noexcept = default;
Sampler& Sampler::operator=(Sampler&&) noexcept = default;
Sampler::~Sampler() = default;

Progress Sampler::advance(std::chrono::milliseconds time_slice, std::stop_token stop) {
  if (stop.stop_requested()) return get_progress();
  constexpr std::chrono::milliseconds kMaxTimeSlice = std::chrono::years(1);  // a longer one could overflow the clock
  const Deadline deadline = time_slice > kMaxTimeSlice
                                ? kNoDeadline
                                : Deadline::clock::now() + std::max(time_slice, std::chrono::milliseconds::zero());
  return state_->get_inference().advance(deadline, std::move(stop));
}

void Sampler::request_draws(std::size_t additional_count) { state_->get_inference().request_draws(additional_count); }

Progress Sampler::get_progress() const { return state_->get_inference().get_progress(); }

const Draws& Sampler::get_draws() const { return state_->get_inference().get_draws(); }

const SamplerStats& Sampler::get_stats() const {
  if (!state_->get_settings().want_stats)
    throw Error("the sampler records no statistics", "Set want_stats in the Settings that construct it.");
  return state_->get_inference().get_stats();
}

Posterior Sampler::summarise() const { return state_->summarise(false); }

}  // namespace conjux
