// Hash-consing of nodes, in the intern table of the current context.
#include <tsl/robin_set.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstring>
#include <mutex>
#include <utility>

#include "runtime/expr/block_function.hpp"
#include "runtime/expr/context.hpp"
#include "runtime/expr/expr.hpp"
#include "runtime/expr/scan.hpp"
#include "runtime/math/kernels.hpp"

namespace conjux {
namespace {

// A constant drops an origin with more rows than this, so that intermediate columns are freed.
constexpr std::size_t kMaxOriginRows = 100'000;

std::size_t compute_hash(const Node& node) {
  std::size_t hash =
      mix_hash(static_cast<std::size_t>(node.kind) << 8U | static_cast<std::size_t>(node.op), node.row_count);
  hash = mix_hash(mix_hash(hash, node.first), node.index.get_hash());
  for (const Expr& arg : node.args) hash = mix_hash(hash, arg->hash);
  if (node.kind != Kind::Constant) return hash;
  for (std::size_t i = 0; i < node.row_count; i += 1 + node.row_count / 64) {
    hash = mix_hash(hash, std::bit_cast<std::uint64_t>(node.values[i]));
  }
  return mix_hash(hash, node.origin ? (*node.origin)->hash : std::hash<std::string>{}(node.label));
}

bool are_equal(const Node& a, const Node& b) {
  if (a.kind != b.kind || a.op != b.op || a.row_count != b.row_count || a.first != b.first || a.extent != b.extent)
    return false;
  if (a.args != b.args || !(a.index == b.index)) return false;
  if (a.kind == Kind::Block) return *a.block_function == *b.block_function;
  if (a.kind == Kind::Scan) return a.scan->expression == b.scan->expression;
  if (a.kind != Kind::Constant) return true;
  return a.label == b.label && a.origin == b.origin &&
         std::memcmp(a.values.data(), b.values.data(), a.row_count * sizeof(double)) == 0;
}

}  // namespace

class InternTable;

// A node owns its table, so it may outlive its context.
struct InternedNode : Node, std::enable_shared_from_this<InternedNode> {
  InternedNode(Node source, std::shared_ptr<InternTable> owner) : Node(std::move(source)), table(std::move(owner)) {}
  InternedNode(const InternedNode&) = delete;
  ~InternedNode();

  std::shared_ptr<InternTable> table;
};

// Holds no reference to its nodes, which erase themselves.
class InternTable : public std::enable_shared_from_this<InternTable> {
 public:
  // Null if the table has no node equal to `node`.
  std::shared_ptr<const Node> find(const Node& node) {
    const std::scoped_lock lock(mutex_);
    return find_live_node(node);
  }

  std::shared_ptr<const Node> find_or_insert(Node node) {
    const std::scoped_lock lock(mutex_);
    if (auto existing = find_live_node(node)) return existing;
    // Growing first keeps `insert` from throwing, which would run the node's destructor under the lock.
    if (2 * (nodes_.size() + 1) >= nodes_.bucket_count()) nodes_.rehash(2 * nodes_.bucket_count());
    auto interned = std::make_shared<InternedNode>(std::move(node), shared_from_this());
    nodes_.insert(interned.get());
    return interned;
  }

  void erase(const Node& node) {
    const std::scoped_lock lock(mutex_);
    if (const auto entry = nodes_.find(&node); entry != nodes_.end() && *entry == &node) nodes_.erase(entry);
  }

 private:
  struct Hash {
    std::size_t operator()(const Node* node) const { return node->hash; }
  };
  struct Equal {
    bool operator()(const Node* a, const Node* b) const { return a == b || are_equal(*a, *b); }
  };

  std::shared_ptr<const Node> find_live_node(const Node& node) {
    const auto entry = nodes_.find(&node);
    if (entry == nodes_.end()) return nullptr;
    auto existing = static_cast<const InternedNode*>(*entry)->weak_from_this().lock();
    if (!existing) nodes_.erase(entry);  // another thread is destroying it
    return existing;
  }

  std::mutex mutex_;
  // Buckets store the hash: most lookups miss, and then dereference no node.
  tsl::robin_set<const Node*, Hash, Equal, std::allocator<const Node*>, true> nodes_{256};
};

// Frees arguments iteratively, since recursive destruction of a long recurrence would overflow the stack.
InternedNode::~InternedNode() {
  table->erase(*this);
  thread_local std::vector<Expr>* pending = nullptr;
  if (origin) args.push_back(std::move(*origin));
  if (pending != nullptr) {
    std::ranges::move(args, std::back_inserter(*pending));
    return;
  }
  for (pending = &args; !pending->empty();) {
    const Expr last = std::move(pending->back());
    pending->pop_back();
  }
  pending = nullptr;
}

namespace {

Expr intern_constant(std::vector<double> values, std::string label, std::optional<Expr> origin) {
  if (values.empty()) values.push_back(0);
  const auto differs_from_first = [first = std::bit_cast<std::uint64_t>(values[0])](double value) {
    return std::bit_cast<std::uint64_t>(value) != first;
  };
  if (std::none_of(values.begin(), values.end(), differs_from_first)) values = {values[0]};
  const std::size_t row_count = values.size();
  if (row_count > 1) {
    values.reserve(pad_to_lanes(row_count));
    values.resize(pad_to_lanes(row_count), values.back());
  }
  return intern(
      {.row_count = row_count, .values = std::move(values), .label = std::move(label), .origin = std::move(origin)});
}

bool is_literal(const Expr& e) { return e.is_constant() && e.is_uniform() && e->label.empty() && !e->origin; }

}  // namespace

struct ExprContext {
  explicit ExprContext(std::shared_ptr<ExprContext> parent_context)
      : parent(std::move(parent_context)),
        zero(intern({.values = {0.0}})),
        one(intern({.values = {1.0}})),
        uniform_draw_count(parent ? parent->uniform_draw_count.load() : 0) {}

  [[nodiscard]] Expr intern(Node node) const {
    node.hash = compute_hash(node);
    for (const ExprContext* ancestor = parent.get(); ancestor != nullptr; ancestor = ancestor->parent.get()) {
      if (auto existing = ancestor->table->find(node)) return Expr(std::move(existing));
    }
    return Expr(table->find_or_insert(std::move(node)));
  }

  std::shared_ptr<ExprContext> parent;
  std::shared_ptr<InternTable> table = std::make_shared<InternTable>();
  Expr zero;
  Expr one;
  std::atomic<Position> uniform_draw_count;
};

std::shared_ptr<ExprContext> make_expr_context(std::shared_ptr<ExprContext> parent) {
  return std::make_shared<ExprContext>(std::move(parent));
}

Expr intern(Node node) { return ExprScope::get_current().get_context()->intern(std::move(node)); }

Expr::Expr(double value) {
  const ExprContext& context = *ExprScope::get_current().get_context();
  *this = value == 0 ? context.zero : value == 1 ? context.one : context.intern({.values = {value}});
}

Expr make_constant(std::vector<double> values, std::string label) {
  return intern_constant(std::move(values), std::move(label), std::nullopt);
}

Expr make_constant(const IndexList& values) {
  std::vector<double> numbers;
  numbers.reserve(pad_to_lanes(values.size()));
  for (std::size_t i = 0; i < (values.is_uniform() ? 1 : values.size()); ++i) numbers.push_back(values[i]);
  return make_constant(std::move(numbers));
}

Expr make_folded_constant(std::vector<double> values, const Expr& origin) {
  if (origin.is_constant()) return intern_constant(std::move(values), origin->label, origin->origin);
  const auto& args = origin->args;
  const bool is_anonymous = origin->kind != Kind::Reduce && std::all_of(args.begin(), args.end(), is_literal);
  const bool is_large =
      std::any_of(args.begin(), args.end(), [](const Expr& e) { return e->row_count > kMaxOriginRows; });
  return intern_constant(std::move(values), {}, is_anonymous || is_large ? std::nullopt : std::optional(origin));
}

Expr make_load(const IndexList& addresses, std::string label) {
  const IndexList index = addresses.is_uniform() ? IndexList::make_single(addresses[0]) : addresses;
  return intern({.kind = Kind::Load, .row_count = index.size(), .index = index, .label = std::move(label)});
}

Expr make_uniform_draw(std::size_t row_count) {
  const Position id = ++ExprScope::get_current().get_context()->uniform_draw_count;
  return intern({.kind = Kind::UniformDraw, .first = id, .row_count = row_count});
}

}  // namespace conjux
