#include "runtime/model/graph.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "runtime/model/model.hpp"
#include "runtime/platform/stack.hpp"

namespace conjux {
namespace {

using syntax::Expression;

const std::string& get_target_name(const syntax::Statement& statement) {
  return (statement.target.kind == syntax::Kind::Index ? statement.target.children[0] : statement.target).name;
}

class GraphBuilder {
 public:
  explicit GraphBuilder(const Model& model) : model_(model) {
    for (const Variable& variable : model.variables) {
      node_indices_[variable.name] = nodes_.size();
      nodes_.push_back({variable.name});
    }
  }

  std::vector<GraphNode> build() && {
    for (const syntax::Statement& statement : model_.program->statements) add_statement(statement);
    std::vector<std::size_t> ranks(nodes_.size());  // of one value of each variable
    for (const Relation& relation : model_.relations) {
      ranks[relation.variable] = relation.value.shape.size();
      if (relation.status != ObservationStatus::Latent) nodes_[relation.variable].role = GraphNode::Role::Observed;
    }
    for (const syntax::Statement& statement : model_.program->statements) add_loop_plates(statement.target, statement);
    for (const syntax::Statement& statement : model_.program->statements) add_loop_plates(statement.value, statement);
    for (std::size_t v = 0; v < nodes_.size(); ++v) {
      if (model_.variables[v].is_stochastic) add_array_plates(v, ranks[v]);
    }
    return std::move(nodes_);
  }

 private:
  void add_statement(const syntax::Statement& statement) {
    const std::size_t v = node_indices_.at(get_target_name(statement));
    nodes_[v].role = model_.variables[v].is_stochastic ? GraphNode::Role::Latent : GraphNode::Role::Derived;
    add_parents(statement.value, statement, nodes_[v].parents);
  }

  void add_parents(const Expression& e, const syntax::Statement& statement, std::vector<std::size_t>& parents) const {
    if (platform::is_stack_low())
      return platform::call_on_new_stack([&] { return add_parents(e, statement, parents); });
    const bool is_size = e.name == "length" || e.name == "dim" || e.name == "size" || e.name == "levels";
    if (e.kind == syntax::Kind::Range || (e.kind == syntax::Kind::Call && is_size)) return;
    for (const Expression& child : e.children) add_parents(child, statement, parents);
    const auto is_loop_variable = [&](const auto& loop) { return loop->variable == e.name; };
    if (e.kind != syntax::Kind::Name || std::ranges::any_of(statement.loops, is_loop_variable)) return;
    const auto match = node_indices_.find(e.name);
    if (match != node_indices_.end() && std::ranges::count(parents, match->second) == 0)
      parents.push_back(match->second);
  }

  // Loops with the same upper bound share a plate, so that 2:T is drawn on 1:T.
  std::vector<std::string> get_plates(const syntax::Statement& statement) {
    std::vector<std::string> plates;
    for (const auto& loop : statement.loops) {
      const Expression& values = loop->values;
      const std::string_view end = (values.kind == syntax::Kind::Range ? values.children[1] : values).span.get_text();
      const bool starts_after_one = values.kind == syntax::Kind::Range && values.children[0].span.get_text() != "1";
      const std::string caption = starts_after_one ? fmt::format("{} up to {}", loop->variable, end)
                                                   : fmt::format("{} in {}", loop->variable, values.span.get_text());
      const std::string& shared_caption = plates_by_end_.try_emplace(end, caption).first->second;
      plates.push_back(std::ranges::count(plates, shared_caption) == 0 ? shared_caption : caption);
    }
    return plates;
  }

  // An array is on the plates of the loops whose variables index it, where it is defined or else where it is read.
  void add_loop_plates(const Expression& e, const syntax::Statement& statement) {
    if (platform::is_stack_low()) return platform::call_on_new_stack([&] { return add_loop_plates(e, statement); });
    for (const Expression& child : e.children) add_loop_plates(child, statement);
    const auto match = e.kind == syntax::Kind::Index ? node_indices_.find(e.children[0].name) : node_indices_.end();
    if (match == node_indices_.end()) return;
    const std::vector<std::string> enclosing_plates = get_plates(statement);
    const Shape& shape = model_.variables[match->second].shape;
    std::vector<std::string> plates;
    for (std::size_t k = 0; k < enclosing_plates.size(); ++k) {
      const auto index = std::ranges::find(e.children, statement.loops[k]->variable, &Expression::name);
      if (index != e.children.end() || &e == &statement.target) plates.push_back(enclosing_plates[k]);
      const auto dimension = static_cast<std::size_t>(index - e.children.begin() - 1);
      if (index != e.children.end() && dimension < shape.size())
        plates_by_extent_.try_emplace(shape[dimension], enclosing_plates[k]);
    }
    std::vector<std::string>& node_plates = nodes_[match->second].plates;
    if (node_plates.empty() || (&e == &statement.target && plates.size() > node_plates.size())) node_plates = plates;
  }

  // An array with a vectorised `~` statement is on the plate of its length, as are its parents of the same length.
  void add_array_plates(std::size_t v, std::size_t rank) {
    if (platform::is_stack_low()) return platform::call_on_new_stack([&] { return add_array_plates(v, rank); });
    const Shape& shape = model_.variables[v].shape;
    if (!nodes_[v].plates.empty() || shape.size() <= rank || shape[0] < 2) return;
    nodes_[v].plates.push_back(plates_by_extent_.try_emplace(shape[0], fmt::format("1:{}", shape[0])).first->second);
    for (const std::size_t parent : nodes_[v].parents) {
      const Variable& parent_variable = model_.variables[parent];
      if (!parent_variable.is_stochastic && parent_variable.shape.size() > rank && parent_variable.shape[0] == shape[0])
        add_array_plates(parent, 0);
    }
  }

  const Model& model_;
  std::vector<GraphNode> nodes_;
  std::map<std::string, std::size_t> node_indices_;
  std::map<std::string_view, std::string> plates_by_end_;
  std::map<std::size_t, std::string> plates_by_extent_;
};

}  // namespace

std::vector<GraphNode> build_model_graph(const Model& model) { return GraphBuilder(model).build(); }

}  // namespace conjux
