// Arbitrary feasible states at which to test an identity.
#pragma once

#include "runtime/expr/program.hpp"
#include "runtime/math/random.hpp"
#include "runtime/model/model.hpp"

namespace conjux {

// Sets every latent element inside its prior's support, about `scale` from its bound or from zero.
void draw_test_point(const Model& model, Random& random, double scale, State& state);

}  // namespace conjux
