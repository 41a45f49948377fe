// The built-in functions and operators.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "lang/syntax.hpp"
#include "runtime/expr/array.hpp"

namespace conjux {

bool is_builtin(const std::string& name);
bool is_elementwise_builtin(const std::string& name);
std::vector<std::string> list_builtin_names();
// Throws Error at `call` if the number or shapes of `arguments` are invalid.
Array call_builtin(const syntax::Expression& call, std::span<const Array> arguments);

// Throws Error unless all non-scalar `operands` have the same shape.
void check_broadcast(std::span<const Array> operands, const Span& location);

}  // namespace conjux
