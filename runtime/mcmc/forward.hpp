// Forward sampling of variables with no observed descendant.
#pragma once

#include "runtime/mcmc/update.hpp"

namespace conjux {

// Throws Error if a latent relation has an improper prior, so that its rows cannot be drawn.
void require_proper_prior(const Model& model, const Relation& relation);

// Draws every row from the right side of `relation` into `elements`. No row may read another. The kernel throws Error
// on invalid arguments. `model` must outlive the update.
Update make_forward_update(const Model& model, const DependencyGraph& graph, const Relation& relation,
                           const IndexList& elements);

}  // namespace conjux
