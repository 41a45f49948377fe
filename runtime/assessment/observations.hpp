// What a model treats as observed, in an order that does not depend on how the model is written.
#pragma once

#include <string>
#include <vector>

#include "runtime/model/model.hpp"

namespace conjux {

// An observation is one row of a `~` statement: a number, a vector or a matrix.
struct Observations {
  struct Table {
    std::size_t source = 0;         // index in Model::relations
    IndexList rows;                 // of that relation
    Relation relation;              // those rows
    IndexList observation_indices;  // one per row
  };
  struct TableRow {
    std::size_t table = 0;
    std::size_t row = 0;
  };

  // The model must outlive this. A missing value that BUGS's I(,) bounds is a censored observation, at its bound.
  explicit Observations(const Model& bound_model);

  [[nodiscard]] std::size_t size() const { return table_rows.size(); }
  [[nodiscard]] std::string get_name(std::size_t observation) const;

  const Model& model;
  std::vector<Table> tables;
  std::vector<TableRow> table_rows;          // of each observation
  std::vector<double> values;                // every observed scalar, ordered by variable and element
  std::vector<Position> value_observations;  // the observation index of each value
  std::size_t discrete_value_count = 0;
};

// Throws Error unless both have the same values.
void require_same_data(const Observations& first, const std::string& first_name, const Observations& second,
                       const std::string& second_name);

// Dummy observations that encode a custom density, as in the zeros and ones tricks; or null.
const Relation* find_dummy_observations(const Observations& observations);

}  // namespace conjux
