// Extends a bound model with posterior predictive draws, or with new rows to predict.
#include <fmt/format.h>

#include "runtime/api/conjux.hpp"
#include "runtime/api/new_rows.hpp"
#include "runtime/assessment/predictive.hpp"
#include "runtime/expr/context.hpp"

namespace conjux {

BoundModel BoundModel::with_replicates() const {
  BoundModel extended = *this;
  Model model = *model_;
  const ExprScope scope(model.context = make_expr_context(model.context));
  for (std::string& name : add_predictive_variables(model)) extended.predicted_names_.push_back(std::move(name));
  extended.model_ = std::make_shared<const Model>(std::move(model));
  return extended;
}

BoundModel BoundModel::with_new_rows(const Data& data, const Data& rows, std::uint64_t seed) const {
  if (!predicted_names_.empty()) throw Error("new rows must be added once, and before with_replicates()");
  const ExprScope scope(make_expr_context(model_->context));
  ExtendedData extended_data = append_rows(*model_, data.arrays, rows.arrays);
  BoundModel extended = *this;
  try {
    extended = BoundModel(extended_data.program, {std::move(extended_data.arrays)}, seed);
  } catch (const Error& error) {
    throw Error(fmt::format("the model does not take the new rows, which it numbers from {}:\n{}",
                            extended_data.first_new_row + 1, error.what()));
  }
  extended.estimator_model_ = estimator_model_;
  extended.prior_model_ = prior_model_;
  extended.notes_.insert(extended.notes_.end(), extended_data.notes.begin(), extended_data.notes.end());
  Model model = *extended.model_;
  if (const Variable* altered = find_first_altered_variable(*model_, model)) {
    throw Error(
        altered->span,
        fmt::format("the new rows would change the distribution of {} that the data were fitted with", altered->name),
        "It depends on all the rows or levels, as length(x) does. Supply that value as data.");
  }
  const ExprScope extended_scope(model.context = make_expr_context(model.context));
  for (const std::string& name : extended_data.responses)
    extended.predicted_names_.push_back(
        name_new_rows(model, model.find_variable(name) - model.variables.data(), extended_data.first_new_row));
  extended.model_ = std::make_shared<const Model>(std::move(model));
  return extended;
}

}  // namespace conjux
