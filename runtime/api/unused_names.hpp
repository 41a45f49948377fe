// Detects data that a misspelt name would leave unread.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "lang/syntax.hpp"
#include "runtime/types/data.hpp"

namespace conjux {

struct UnusedName {
  std::string name;
  std::string origin;  // the file, in quotes
};

// Throws Error if one of `unused_names` is nearly the name of a response or an inline value that `supplied` lacks.
// Returns warnings for the less likely mistakes.
std::vector<std::string> check_unused_names(const syntax::Program& program, const DataSet& supplied,
                                            std::span<const UnusedName> unused_names);

}  // namespace conjux
