#include "runtime/expr/context.hpp"

namespace conjux {
namespace {

thread_local ExprScope* innermost_scope = nullptr;

}  // namespace

ExprScope::ExprScope(std::shared_ptr<ExprContext> context)
    : context_(std::move(context)), outer_(std::exchange(innermost_scope, this)) {}

ExprScope::~ExprScope() { innermost_scope = outer_; }

ExprScope& ExprScope::get_current() {
  if (innermost_scope != nullptr) return *innermost_scope;
  // The public interface always opens a scope. This one serves direct callers, such as the author of a family.
  thread_local ExprScope default_scope(make_expr_context());
  return default_scope;
}

}  // namespace conjux
