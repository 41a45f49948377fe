// The context in which expressions are built. Family formulas take no context, so each thread has a current one.
#pragma once

#include <memory>
#include <utility>
#include <vector>

namespace conjux {

// An intern table. Equal expressions are the same node only within one context and its ancestors. Thread-safe.
struct ExprContext;

// The new context reuses the nodes of `parent` and adds none to it, so its siblings do not affect it.
std::shared_ptr<ExprContext> make_expr_context(std::shared_ptr<ExprContext> parent = nullptr);

// Makes a context current on this thread until destruction, and owns the thread's workspaces for that time.
class ExprScope {
 public:
  explicit ExprScope(std::shared_ptr<ExprContext> context);
  ExprScope(const ExprScope&) = delete;
  ExprScope& operator=(const ExprScope&) = delete;
  ~ExprScope();

  // The innermost scope. A thread that has none gets one with a new context, which lasts until the thread exits.
  static ExprScope& get_current();

  [[nodiscard]] const std::shared_ptr<ExprContext>& get_context() const { return context_; }

  // The scope's one object of this type, default-constructed on first use.
  template <class Workspace>
  Workspace& get_workspace() {
    static constexpr char kTypeKey = 0;
    for (const auto& [key, workspace] : workspaces_) {
      if (key == &kTypeKey) return *static_cast<Workspace*>(workspace.get());
    }
    return *static_cast<Workspace*>(workspaces_.emplace_back(&kTypeKey, std::make_shared<Workspace>()).second.get());
  }

 private:
  std::shared_ptr<ExprContext> context_;
  ExprScope* outer_;
  std::vector<std::pair<const void*, std::shared_ptr<void>>> workspaces_;
};

// Memory for a function that threads call concurrently. Each user should define its own `Workspace` type.
template <class Workspace>
Workspace& get_thread_workspace() {
  return ExprScope::get_current().get_workspace<Workspace>();
}

}  // namespace conjux
