// The penalty of the deviance information criterion.
#pragma once

#include "runtime/inference/infer.hpp"

namespace conjux {

// Sets the penalty of `posterior.dic`, if that is present, to Plummer's (2002) pD: the expected Kullback-Leibler
// divergence between the distributions of the observations at two independent posterior draws. `posterior` is the
// result of a run of `model` with `options`.
void add_dic_penalty(const Model& model, InferenceOptions options, Posterior& posterior);

}  // namespace conjux
