// Converts the public Settings to the options of the layers below, none of which sees a Settings.
#pragma once

#include "runtime/inference/infer.hpp"
#include "runtime/types/settings.hpp"

namespace conjux {

inline InferenceOptions make_inference_options(const Settings& settings) {
  return {.problem = {.approach = settings.approach,
                      .seed = settings.seed,
                      .inits = settings.inits,
                      .cancellation = {.flag = settings.stop}},
          .chains = {.chain_count = settings.chains,
                     .only_chain = settings.only_chain,
                     .warmup_count = settings.warmup,
                     .draw_count = settings.draws,
                     .thin = settings.thin,
                     .budget_seconds = settings.budget_seconds,
                     .thread_count = settings.threads,
                     .progress = settings.progress},
          .raw_labels = settings.raw_labels};
}

inline OutputRequest make_output_request(const Settings& settings) {
  const bool can_stream = settings.draws && !settings.summarise;
  return {.monitors = {.names = settings.monitor, .extra_names = settings.also_monitor, .needs_dic = settings.dic},
          .needs_summary = settings.summarise,
          .needs_draws = settings.want_draws,
          .needs_stats = settings.want_stats,
          .needs_derivations = settings.derive,
          .stream = can_stream ? settings.stream : nullptr};
}

}  // namespace conjux
