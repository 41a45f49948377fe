// Evaluates the R expressions in data files.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/data/read_context.hpp"

namespace conjux::data {

// Where an expression appears, which helps to infer whether its array is row-major or column-major.
enum class ExpressionContext : std::uint8_t { Assignment, BareList, AssignedList };

DataArray evaluate_r(const ReadContext& context, std::string_view name, std::string_view expression,
                     ExpressionContext expression_context, ArrayOrder order);

// The strings of an expression such as c("a", "b"), in order.
std::vector<std::string> evaluate_r_labels(const ReadContext& context, std::string_view expression);

}  // namespace conjux::data
