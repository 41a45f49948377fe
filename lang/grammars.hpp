// The two grammars and the lowering from BUGS to native. Outside this directory, use parse.hpp.
#pragma once

#include <string_view>
#include <vector>

#include "lang/syntax.hpp"

namespace conjux::grammar {

// Adds a native source to the program, and returns the quoted paths that it imports.
std::vector<Span> parse_native(const Source& source, syntax::Program& program);
syntax::Expression parse_native_expression(const Source& source);

bool has_model_block(const Source& source);

// Leaves BUGS names in the tree, and a link function as a call on the left-hand side. A distribution with bounds is a
// call to kTruncation or kRestriction, whose arguments are the distribution and the two bounds (All where omitted).
void parse_bugs(const Source& source, syntax::Program& program);
inline constexpr std::string_view kTruncation = "T(,)";
inline constexpr std::string_view kRestriction = "I(,)";

// Rewrites the output of parse_bugs into the native language.
void lower_bugs(syntax::Program& program);

}  // namespace conjux::grammar
