// The translation of each BUGS built-in into the native language.
#pragma once

#include <span>
#include <string_view>

namespace conjux::grammar {

// A last parameter named `args` is variadic (one or more arguments), and add(args) is their elementwise sum.
struct BugsTranslation {
  std::string_view names;       // separated by spaces, aliases last
  std::string_view parameters;  // separated by ", "
  std::string_view native;
};

std::span<const BugsTranslation> get_bugs_functions();
std::span<const BugsTranslation> get_bugs_links();  // left of `<-`; translated to the inverse link
std::span<const BugsTranslation> get_bugs_distributions();
// Functions generated for every distribution dfoo, in terms of `D`. Each name is the prefix that replaces the d.
std::span<const BugsTranslation> get_bugs_distribution_functions();

}  // namespace conjux::grammar
