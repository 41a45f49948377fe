#include "runtime/analysis/normal_solver.hpp"

#include <Eigen/Cholesky>
#include <Eigen/SparseCholesky>
#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <optional>

#include "runtime/analysis/elimination_schedule.hpp"
#include "runtime/expr/context.hpp"
#include "runtime/expr/rows.hpp"
#include "runtime/math/kernels.hpp"
#include "runtime/types/tuning/normal_block.hpp"

namespace conjux {
namespace {

using SparseMatrix = Eigen::SparseMatrix<double>;
using Inputs = std::span<const double* const>;

// A pivot below this fraction of its diagonal entry is rounding error: the matrix is singular.
constexpr double kMinRelativePivot = 1e-13;

struct SparseFactor : Eigen::SimplicialLDLT<SparseMatrix, Eigen::Upper, Eigen::NaturalOrdering<int>> {
  [[nodiscard]] double count_operations() const {
    const Eigen::Map<const Eigen::VectorXi> column_starts(m_matrix.outerIndexPtr(), m_matrix.cols() + 1);
    return (column_starts.tail(m_matrix.cols()) - column_starts.head(m_matrix.cols())).cast<double>().squaredNorm();
  }
  [[nodiscard]] const Eigen::VectorXd& get_pivots() const { return m_diag; }
  [[nodiscard]] const SparseMatrix& get_lower() const { return m_matrix; }

  // After one successful `factorize`. `slots` index the entries of L, or from -1 downwards those of D.
  void refactorise(const EliminationSchedule& schedule, std::span<const int> slots, const double* entries) {
    std::fill_n(m_matrix.valuePtr(), m_matrix.nonZeros(), 0);
    m_diag.setZero();
    for (std::size_t i = 0; i < slots.size(); ++i)
      (slots[i] < 0 ? m_diag[-1 - slots[i]] : m_matrix.valuePtr()[slots[i]]) = entries[i];
    schedule.factorise(m_matrix, m_diag);
  }
};

// The storage location of each entry once the elements are in elimination order.
struct SparsityPattern {
  Eigen::Index size = 0;
  bool is_dense = false;
  Eigen::VectorXi permutation;  // per element
  SparseMatrix matrix;
  std::vector<std::ptrdiff_t> slots;  // per entry
  double cost_ns = 0;
};

class Workspace {
 public:
  explicit Workspace(const SparsityPattern& pattern)
      : pattern_(pattern),
        entries_(pattern.slots.size(), kNaN),
        log_pivots_(pad_to_lanes(pattern.size), 1),
        x_(pattern.size),
        diagonal_(pattern.size) {
    if (pattern.is_dense) {
      dense_.setZero(pattern.size, pattern.size);
    } else {
      sparse_ = pattern.matrix;
      sparse_factor_.analyzePattern(sparse_);
    }
  }

  // Returns false unless the matrix is positive definite. Cached, as a block is often solved twice at the same values.
  bool ensure_factorised(const double* entries) {
    if (!std::equal(entries_.begin(), entries_.end(), entries)) factorise(entries);
    return !std::isnan(log_determinant_);
  }

  void unwhiten(Inputs in, double* out) {
    const Eigen::Index size = pattern_.size;
    const Eigen::Map<const Eigen::VectorXd> normals(in[2], size);
    permute(in[1], x_);
    if (pattern_.is_dense) {
      dense_factor_.matrixL().solveInPlace(x_);
      x_ += normals;
      dense_factor_.matrixU().solveInPlace(x_);
    } else {
      sparse_factor_.matrixL().solveInPlace(x_);
      if (in[2][0] != 0) x_.array() += normals.array() * pivots_.array().sqrt();
      x_.array() /= pivots_.array();
      sparse_factor_.matrixU().solveInPlace(x_);
    }
    unpermute(x_, out);
    out[size] = log_determinant_;
  }

  void solve(Inputs in, double* out) {
    unwhiten(in, out);
    out[pattern_.size + 1] = estimate_solver_error(min_relative_pivot_, diagonal_.dot(x_.cwiseAbs2()));
  }

  // `whiten` and `backpropagate` require a sparse pattern.
  void whiten(Inputs in, double* out) {
    permute(in[1], solved_shift_);
    sparse_factor_.matrixL().solveInPlace(solved_shift_);
    permute(in[2], x_);
    const Eigen::VectorXd transformed = x_ + sparse_factor_.get_lower().transpose() * x_;
    Eigen::Map<Eigen::ArrayXd>(out, pattern_.size) =
        (transformed.array() - solved_shift_.array() / pivots_.array()) * pivots_.array().sqrt();
  }

  // Takes the inputs of `unwhiten`, its outputs and their adjoints. Writes the adjoints of the inputs.
  void backpropagate(Inputs in, double* out) {
    const Eigen::Index size = pattern_.size;
    const SparseMatrix& lower = sparse_factor_.get_lower();
    if (!schedule_) prepare_schedule();
    lower_adjoints_.resize(lower.nonZeros());
    permute(in[1], solved_shift_);
    sparse_factor_.matrixL().solveInPlace(solved_shift_);
    permute(in[3], x_);
    permute(in[4], draw_adjoints_);
    sparse_factor_.matrixL().solveInPlace(draw_adjoints_);
    Eigen::Map<Eigen::ArrayXd> normal_adjoints(out + entries_.size() + size, size);
    normal_adjoints = draw_adjoints_.array() / pivots_.array().sqrt();
    shift_adjoints_ = draw_adjoints_.cwiseQuotient(pivots_);
    pivot_adjoints_ = (in[4][size] - shift_adjoints_.array() * solved_shift_.array() -
                       0.5 * normal_adjoints * Eigen::Map<const Eigen::ArrayXd>(in[2], size)) /
                      pivots_.array();
    sparse_factor_.matrixU().solveInPlace(shift_adjoints_);
    unpermute(shift_adjoints_, out + entries_.size());
    for (Eigen::Index j = 0; j < size; ++j) {
      for (int at = lower.outerIndexPtr()[j]; at < lower.outerIndexPtr()[j + 1]; ++at) {
        const int i = lower.innerIndexPtr()[at];
        lower_adjoints_[at] = -x_[i] * draw_adjoints_[j] - shift_adjoints_[i] * solved_shift_[j];
      }
    }
    schedule_->backpropagate(lower, pivots_, lower_adjoints_, pivot_adjoints_);
    for (std::size_t i = 0; i < entries_.size(); ++i)
      out[i] = factor_slots_[i] < 0 ? pivot_adjoints_[-1 - factor_slots_[i]] : lower_adjoints_[factor_slots_[i]];
  }

 private:
  void permute(const double* values, Eigen::VectorXd& to) const {
    to.resize(pattern_.size);
    for (Eigen::Index i = 0; i < pattern_.size; ++i) to[pattern_.permutation[i]] = values[i];
  }
  void unpermute(const Eigen::VectorXd& values, double* to) const {
    for (Eigen::Index i = 0; i < pattern_.size; ++i) to[i] = values[pattern_.permutation[i]];
  }

  void prepare_schedule() {
    const SparseMatrix& lower = sparse_factor_.get_lower();
    schedule_.emplace(lower);
    factor_slots_.resize(entries_.size());
    for (int column = 0; column < pattern_.size; ++column) {
      for (SparseMatrix::InnerIterator entry(pattern_.matrix, column); entry; ++entry) {
        factor_slots_[static_cast<std::size_t>(entry.value())] =
            entry.index() == column ? -1 - column : EliminationSchedule::find_entry_index(lower, column, entry.index());
      }
    }
  }

  // Returns false if a pivot is zero.
  bool factorise_sparse(const double* entries) {
    if (is_schedule_faster_) {
      sparse_factor_.refactorise(*schedule_, factor_slots_, entries);
      return true;
    }
    sparse_factor_.factorize(sparse_);
    if (sparse_factor_.info() != Eigen::Success) return false;
    is_schedule_faster_ =
        sparse_factor_.count_operations() < kDefaultNormalBlockTuning.max_scheduled_column_length *
                                                static_cast<double>(sparse_factor_.get_lower().nonZeros());
    if (is_schedule_faster_) prepare_schedule();
    return true;
  }

  void factorise(const double* entries) {
    std::copy_n(entries, entries_.size(), entries_.begin());
    double* const values = pattern_.is_dense ? dense_.data() : sparse_.valuePtr();
    for (std::size_t i = 0; i < entries_.size(); ++i) values[pattern_.slots[i]] = entries[i];
    bool is_definite = false;
    if (pattern_.is_dense) {
      is_definite = dense_factor_.compute(dense_).info() == Eigen::Success;
      pivots_ = dense_factor_.matrixLLT().diagonal().array().square();
    } else {
      is_definite = factorise_sparse(entries);
      pivots_ = sparse_factor_.get_pivots();
    }
    for (Eigen::Index i = 0; i < pattern_.size; ++i) {
      diagonal_[i] = pattern_.is_dense ? dense_(i, i) : values[sparse_.outerIndexPtr()[i + 1] - 1];
      is_definite &= pivots_[i] > kMinRelativePivot * std::abs(diagonal_[i]);
      log_pivots_[i] = pivots_[i];
    }
    min_relative_pivot_ = pivots_.cwiseQuotient(diagonal_).minCoeff();
    log_kernel_(log_pivots_.data(), log_pivots_.data(), log_pivots_.data(), log_pivots_.data(), pattern_.size);
    log_determinant_ = is_definite ? sum(log_pivots_.data(), pattern_.size) : kNaN;
  }

  const SparsityPattern& pattern_;
  std::vector<double> entries_;
  std::vector<double> log_pivots_;
  Kernel log_kernel_ = get_kernel(Op::Log, 0);
  Eigen::VectorXd x_;
  Eigen::VectorXd diagonal_;
  Eigen::VectorXd pivots_;
  Eigen::MatrixXd dense_;
  Eigen::LLT<Eigen::MatrixXd> dense_factor_;
  SparseMatrix sparse_;
  SparseFactor sparse_factor_;
  double log_determinant_ = kNaN;
  double min_relative_pivot_ = kNaN;

  Eigen::VectorXd solved_shift_;  // L^-1 shift
  std::optional<EliminationSchedule> schedule_;
  Eigen::VectorXd draw_adjoints_;
  Eigen::VectorXd shift_adjoints_;
  Eigen::VectorXd lower_adjoints_;
  Eigen::VectorXd pivot_adjoints_;
  std::vector<int> factor_slots_;  // of each entry, as `refactorise` takes them
  bool is_schedule_faster_ = false;
};

Workspace& get_workspace(const std::shared_ptr<const SparsityPattern>& pattern) {
  auto& workspaces = get_thread_workspace<std::map<std::shared_ptr<const SparsityPattern>, Workspace>>();
  if (const auto cached = workspaces.find(pattern); cached != workspaces.end()) return cached->second;
  std::erase_if(workspaces, [](const auto& entry) { return entry.first.use_count() == 1; });
  return workspaces.try_emplace(pattern, *pattern).first->second;
}

// Each entry stores its own index, so that it can be located after the permutation.
SparseMatrix make_entry_index_matrix(const IndexList& rows, const IndexList& columns,
                                     const Eigen::VectorXi& permutation) {
  std::vector<Eigen::Triplet<double>> entries;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const auto [row, column] = std::minmax(permutation[rows[i]], permutation[columns[i]]);
    entries.emplace_back(row, column, static_cast<double>(i));
  }
  SparseMatrix matrix(permutation.size(), permutation.size());
  matrix.setFromTriplets(entries.begin(), entries.end());
  return matrix;
}

Eigen::VectorXi compute_amd_permutation(std::size_t size, const IndexList& rows, const IndexList& columns) {
  const auto count = static_cast<int>(size);
  Eigen::VectorXi permutation = Eigen::VectorXi::LinSpaced(count, 0, count - 1);
  Eigen::PermutationMatrix<Eigen::Dynamic> order;
  Eigen::AMDOrdering<int>()(make_entry_index_matrix(rows, columns, permutation), order);
  for (int i = 0; i < count; ++i) permutation[order.indices()[i]] = i;
  return permutation;
}

std::shared_ptr<const SparsityPattern> analyse_pattern(std::size_t size, const IndexList& rows,
                                                       const IndexList& columns, bool may_be_dense) {
  const auto dimension = static_cast<double>(size);
  const auto pattern = std::make_shared<SparsityPattern>();
  pattern->size = static_cast<Eigen::Index>(size);
  pattern->permutation = compute_amd_permutation(size, rows, columns);
  pattern->matrix = make_entry_index_matrix(rows, columns, pattern->permutation);
  SparseFactor factor;
  factor.analyzePattern(pattern->matrix);

  const double sparse_cost_ns =
      100 + 35 * dimension + 8 * static_cast<double>(rows.size()) + 0.6 * factor.count_operations();
  const double dense_cost_ns =
      50 + 50 * dimension + 2 * dimension * dimension + 0.05 * dimension * dimension * dimension;
  pattern->is_dense = may_be_dense && dense_cost_ns < sparse_cost_ns;
  pattern->cost_ns = pattern->is_dense ? dense_cost_ns : sparse_cost_ns;

  pattern->slots.resize(rows.size());
  for (Eigen::Index column = 0; column < pattern->size; ++column) {
    for (SparseMatrix::InnerIterator entry(pattern->matrix, column); entry; ++entry) {
      pattern->slots[static_cast<std::size_t>(entry.value())] =
          pattern->is_dense ? entry.row() * pattern->size + column : &entry.value() - pattern->matrix.valuePtr();
    }
  }
  return pattern;
}

// Its first inputs are the entries, the shift, and a vector of the same length as the shift.
BlockFunction make_solver_function(const std::shared_ptr<const SparsityPattern>& pattern, std::string name,
                                   std::size_t output_count, void (Workspace::*method)(Inputs, double*)) {
  const auto size = static_cast<std::size_t>(pattern->size);
  BlockFunction function{std::move(name), pattern.get(), {pattern->slots.size(), size, size}, output_count};
  function.run = [pattern, output_count, method](Inputs in, double* out) {
    Workspace& workspace = get_workspace(pattern);
    workspace.ensure_factorised(in[0]) ? (workspace.*method)(in, out) : void(std::fill_n(out, output_count, kNaN));
  };
  function.cost_ns = pattern->cost_ns;
  function.is_opaque = true;
  return function;
}

}  // namespace

IndexList find_elimination_order(std::size_t size, const IndexList& rows, const IndexList& columns) {
  const Eigen::VectorXi permutation = compute_amd_permutation(size, rows, columns);
  return IndexList(std::vector<Position>(permutation.begin(), permutation.end()));
}

double estimate_solver_error(double min_relative_pivot, double weighted_norm) {
  constexpr double kEpsilon = std::numeric_limits<double>::epsilon();
  return kEpsilon * (1 + kEpsilon * weighted_norm) / min_relative_pivot;
}

std::shared_ptr<const BlockFunction> make_normal_solver(std::size_t size, const IndexList& rows,
                                                        const IndexList& columns) {
  const auto pattern = analyse_pattern(size, rows, columns, true);
  return std::make_shared<const BlockFunction>(make_solver_function(pattern, "solve", size + 2, &Workspace::solve));
}

WhiteningFunctions make_whitening_functions(std::size_t size, const IndexList& rows, const IndexList& columns) {
  const auto pattern = analyse_pattern(size, rows, columns, false);
  const NormalBlockTuning& tuning = kDefaultNormalBlockTuning;
  if (pattern->cost_ns >
      tuning.whitening_budget_ns + tuning.whitening_budget_ns_per_entry * static_cast<double>(rows.size()))
    return {};
  BlockFunction backward = make_solver_function(pattern, "slopes", rows.size() + 2 * size, &Workspace::backpropagate);
  backward.input_sizes.insert(backward.input_sizes.end(), 2, size + 1);
  BlockFunction unwhiten = make_solver_function(pattern, "solve", size + 1, &Workspace::unwhiten);
  unwhiten.is_opaque = false;
  unwhiten.adjoint = [gradient_function = std::make_shared<const BlockFunction>(std::move(backward))](
                         const Expr& node, const Expr& adjoint, std::size_t k) {
    return slice_argument_gradient(apply_blockwise(gradient_function, {node[0], node[1], node[2], node, adjoint}, 1),
                                   node, k);
  };
  return {std::make_shared<const BlockFunction>(std::move(unwhiten)),
          std::make_shared<const BlockFunction>(make_solver_function(pattern, "whiten", size, &Workspace::whiten))};
}

}  // namespace conjux
