// Predictions, as additional variables of a model. They have no observed descendants, so `run_inference` simulates them
// forward.
#pragma once

#include <string>
#include <vector>

#include "runtime/model/model.hpp"

namespace conjux {

// Whether an observation is a draw from a distribution, and not a deterministic function or a bare density term.
bool can_replicate(const Relation& relation);

// Adds an unobserved variable, under the first of `name`, `name2`, ... that is unused.
Variable& add_variable(Model& model, const std::string& name, Shape shape, IndexedValues values);

// Adds for each observed variable y a posterior predictive variable y_rep, with the same right-hand sides. Returns
// their names. Throws Error if there is nothing to replicate.
std::vector<std::string> add_predictive_variables(Model& model);

// Names the rows of a variable y from `first_row` on y_new; they are then reported under that name only.
std::string name_new_rows(Model& model, std::size_t variable, std::size_t first_row);

// The first variable whose distribution differs between the models, in the elements that affect the posterior of
// `smaller`.
const Variable* find_first_altered_variable(const Model& smaller, const Model& larger);

}  // namespace conjux
