// Expressions over columns. An expression has a value for each row of its table, or one value for all rows.
// Nodes are immutable and hash-consed: structurally equal expressions are the same node. Every constructor simplifies.
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "runtime/expr/index_list.hpp"
#include "runtime/math/operation.hpp"

namespace conjux {

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();
inline constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();

struct Node;
struct BlockFunction;
struct ScanBody;

class Expr {
 public:
  Expr() : Expr(0.0) {}
  Expr(double value);  // NOLINT(google-explicit-constructor): formulas use numeric literals
  explicit Expr(std::shared_ptr<const Node> node) : node_(std::move(node)) {}

  const Node* operator->() const { return node_.get(); }
  const Node& operator*() const { return *node_; }
  const Expr& operator[](std::size_t argument) const;
  friend bool operator==(const Expr& a, const Expr& b) { return a.node_ == b.node_; }

  [[nodiscard]] bool is_uniform() const;
  [[nodiscard]] bool is_constant() const;
  [[nodiscard]] bool is(Op op) const;
  [[nodiscard]] bool equals(double value) const;
  [[nodiscard]] std::optional<double> get_number() const;  // of a uniform constant
  [[nodiscard]] double at(std::size_t row) const;          // of a constant

 private:
  std::shared_ptr<const Node> node_;
};

enum class Kind : std::uint8_t {
  Constant,       // `values`
  Load,           // state[index]
  UniformDraw,    // an independent uniform draw in each row
  Apply,          // op(args...)
  Select,         // args[1 + args[0] - first], NaN where there is no such branch
  Lookup,         // the constant table args[1] at index args[0], NaN if out of bounds
  Gather,         // args[0][index]
  Concat,         // args concatenated; segment k starts at index[k]
  Reduce,         // args[0] combined with op (Add, Min or Max) into row index[i]
  Block,          // `block_function` on each block of the args
  Scan,           // the solution of the recurrence `scan`, whose inputs are the args
  Placeholder,    // column number `first` in the body of a recurrence
  DynamicGather,  // args[1][index * extent + args[0] - first], NaN if args[0] is out of bounds
  ScatterAdd,     // args[1] summed into row index * extent + args[0] - first
};

struct Node {
  Kind kind = Kind::Constant;
  Op op = Op::Add;
  Position first = 0;
  Position extent = 0;
  std::size_t row_count = 1;
  std::vector<Expr> args;
  IndexList index;
  std::vector<double> values;  // padded for the kernels
  std::shared_ptr<const BlockFunction> block_function;
  std::shared_ptr<const ScanBody> scan;
  // For printing: the source text of a leaf, and the expression that was folded to a constant.
  std::string label;
  std::optional<Expr> origin;
  std::size_t hash = 0;

  // Whether row i of argument `arg` is read by row i alone.
  [[nodiscard]] bool reads_by_row(std::size_t arg) const {
    return kind == Kind::Apply || kind == Kind::Select ||
           ((kind == Kind::Lookup || kind == Kind::DynamicGather) && arg == 0);
  }
  [[nodiscard]] std::size_t get_segment_size(std::size_t segment) const { return index[segment + 1] - index[segment]; }
  // The segment of a Concat that contains `row`.
  [[nodiscard]] std::size_t find_segment(Position row) const;
};

inline const Expr& Expr::operator[](std::size_t argument) const { return node_->args[argument]; }
inline bool Expr::is_uniform() const { return node_->row_count == 1; }
inline bool Expr::is_constant() const { return node_->kind == Kind::Constant; }
inline bool Expr::is(Op op) const { return node_->kind == Kind::Apply && node_->op == op; }
inline bool Expr::equals(double value) const { return get_number() == value; }
inline double Expr::at(std::size_t row) const { return node_->values[is_uniform() ? 0 : row]; }
inline std::optional<double> Expr::get_number() const {
  return is_constant() && is_uniform() ? std::optional(node_->values[0]) : std::nullopt;
}

struct ExprHash {
  std::size_t operator()(const Expr& e) const { return std::hash<const Node*>{}(&*e); }
};
template <class Value>
using ExprMap = std::unordered_map<Expr, Value, ExprHash>;

// Interns `node` without simplification.
Expr intern(Node node);

Expr make_constant(std::vector<double> values, std::string label = {});
Expr make_constant(const IndexList& values);
Expr make_load(const IndexList& addresses, std::string label = {});
Expr make_uniform_draw(std::size_t row_count);

Expr apply(Op op, std::vector<Expr> args);
Expr select(const Expr& selector, Position first, std::vector<Expr> branches);
// x and k, if `e` is x + k for an integer k.
std::optional<std::pair<Expr, Position>> match_integer_shift(const Expr& e);
// `condition` is 0 or 1.
inline Expr if_else(const Expr& condition, const Expr& if_true, const Expr& if_false) {
  return select(condition, 0, {if_false, if_true});
}

inline Expr operator-(const Expr& a) { return apply(Op::Neg, {a}); }
inline Expr operator+(const Expr& a, const Expr& b) { return apply(Op::Add, {a, b}); }
inline Expr operator-(const Expr& a, const Expr& b) { return apply(Op::Sub, {a, b}); }
inline Expr operator*(const Expr& a, const Expr& b) { return apply(Op::Mul, {a, b}); }
inline Expr operator/(const Expr& a, const Expr& b) { return apply(Op::Div, {a, b}); }
inline Expr& operator+=(Expr& a, const Expr& b) { return a = a + b; }
inline Expr& operator-=(Expr& a, const Expr& b) { return a = a - b; }

inline Expr abs(const Expr& a) { return apply(Op::Abs, {a}); }
inline Expr square(const Expr& a) { return apply(Op::Square, {a}); }
inline Expr sqrt(const Expr& a) { return apply(Op::Sqrt, {a}); }
inline Expr exp(const Expr& a) { return apply(Op::Exp, {a}); }
inline Expr expm1(const Expr& a) { return apply(Op::Expm1, {a}); }
inline Expr log(const Expr& a) { return apply(Op::Log, {a}); }
inline Expr log1p(const Expr& a) { return apply(Op::Log1p, {a}); }
inline Expr log1m_exp(const Expr& a) { return apply(Op::Log1mExp, {a}); }
inline Expr softplus(const Expr& a) { return apply(Op::Softplus, {a}); }
inline Expr inv_logit(const Expr& a) { return apply(Op::InvLogit, {a}); }
inline Expr logit(const Expr& a) { return a.is(Op::InvLogit) ? a[0] : log(a) - log(1 - a); }
inline Expr normal_cdf(const Expr& a) { return apply(Op::Phi, {a}); }
inline Expr lgamma(const Expr& a) { return apply(Op::LogGamma, {a}); }
inline Expr floor(const Expr& a) { return apply(Op::Floor, {a}); }
inline Expr ceil(const Expr& a) { return -floor(-a); }
inline Expr sin(const Expr& a) { return apply(Op::Sin, {a}); }
inline Expr cos(const Expr& a) { return apply(Op::Cos, {a}); }
inline Expr atan(const Expr& a) { return apply(Op::Atan, {a}); }
inline Expr pow(const Expr& a, const Expr& b) { return apply(Op::Pow, {a, b}); }
inline Expr min(const Expr& a, const Expr& b) { return apply(Op::Min, {a, b}); }
inline Expr max(const Expr& a, const Expr& b) { return apply(Op::Max, {a, b}); }
inline Expr less(const Expr& a, const Expr& b) { return apply(Op::Less, {a, b}); }
inline Expr less_equal(const Expr& a, const Expr& b) { return apply(Op::LessEqual, {a, b}); }
inline Expr equal(const Expr& a, const Expr& b) { return apply(Op::Equal, {a, b}); }
inline Expr log_add_exp(const Expr& a, const Expr& b) { return apply(Op::LogAddExp, {a, b}); }
inline Expr log_beta(const Expr& a, const Expr& b) { return lgamma(a) + lgamma(b) - lgamma(a + b); }
inline Expr log_choose(const Expr& n, const Expr& k) { return lgamma(n + 1) - lgamma(k + 1) - lgamma(n - k + 1); }
// A comparison with infinity itself would be simplified away.
inline Expr is_finite(const Expr& a) { return less_equal(abs(a), std::numeric_limits<double>::max()); }

// Replaces NaN, the log density at invalid arguments, with -inf.
inline Expr replace_nan_with_log_zero(const Expr& log_density) {
  return if_else(equal(log_density, log_density), log_density, -kInfinity);
}

// A constant with these values that prints as `origin` does.
Expr make_folded_constant(std::vector<double> values, const Expr& origin);

}  // namespace conjux
