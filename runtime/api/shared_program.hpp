// Creates and destroys a syntax tree with enough stack for its depth.
#pragma once

#include <memory>

#include "lang/syntax.hpp"
#include "runtime/platform/stack.hpp"

namespace conjux {

template <class Factory>
std::shared_ptr<const syntax::Program> make_shared_program(const Factory& make_program) {
  if (platform::is_stack_low(platform::kTreeStackReserve))
    return platform::call_on_new_stack([&] { return make_shared_program(make_program); });
  const auto destroy = [](const syntax::Program* program) {
    if (!platform::is_stack_low(platform::kTreeStackReserve)) return delete program;
    platform::call_on_new_stack([program] { delete program; });
  };
  return {new syntax::Program(make_program()), destroy};
}

}  // namespace conjux
