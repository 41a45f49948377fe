// Isolation and lifetime of expression contexts.
#include "runtime/expr/context.hpp"

#include <future>
#include <optional>

#include "runtime/expr/program.hpp"
#include "tests/catch.hpp"

namespace conjux {
namespace {

Expr load_labelled(const char* label) { return make_load(IndexList::make_single(0), label); }

Expr load_in_context(std::shared_ptr<ExprContext> context, const char* label) {
  const ExprScope scope(std::move(context));
  return load_labelled(label);
}

TEST_CASE("a context shares nodes with its ancestors and with no other context") {
  const auto root = make_expr_context();
  const Expr alpha = load_in_context(root, "alpha");
  CHECK(load_in_context(make_expr_context(make_expr_context(root)), "") == alpha);
  CHECK(load_in_context(make_expr_context(), "beta")->label == "beta");

  const auto empty_root = make_expr_context();
  const Expr first = load_in_context(make_expr_context(empty_root), "first");
  CHECK(load_in_context(make_expr_context(empty_root), "second")->label == "second");
  CHECK(load_in_context(empty_root, "root")->label == "root");
}

TEST_CASE("an expression can outlive its context") {
  std::optional<Expr> doubled;
  std::weak_ptr<ExprContext> context;
  {
    const ExprScope scope(make_expr_context());
    context = scope.get_context();
    doubled = 2 * load_labelled("x");
  }
  CHECK(context.expired());
  const State state(1);
  state[0] = 3;
  CHECK(evaluate(*doubled + 1, state) == 7);
}

TEST_CASE("a workspace is destroyed with its scope") {
  struct Workspace {
    std::shared_ptr<int> token = std::make_shared<int>();
  };
  const ExprScope outer(make_expr_context());
  const Workspace* const outer_workspace = &get_thread_workspace<Workspace>();
  std::weak_ptr<int> inner_token;
  {
    const ExprScope inner(outer.get_context());
    inner_token = get_thread_workspace<Workspace>().token;
    CHECK(inner_token.lock() == get_thread_workspace<Workspace>().token);
  }
  CHECK(inner_token.expired());
  CHECK(&get_thread_workspace<Workspace>() == outer_workspace);
}

TEST_CASE("threads that create and destroy equal nodes in one context get the same node") {
  const auto context = make_expr_context();
  const auto count_mismatches = [&] {
    const ExprScope scope(context);
    int mismatch_count = 0;
    for (int i = 0; i < 5000; ++i) {
      const Expr first = sin(load_labelled("x"));
      mismatch_count += first == sin(load_labelled("x")) ? 0 : 1;
    }
    return mismatch_count;
  };
  auto other_thread = std::async(std::launch::async, count_mismatches);
  CHECK(count_mismatches() == 0);
  CHECK(other_thread.get() == 0);
}

}  // namespace
}  // namespace conjux
