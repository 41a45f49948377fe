#include "runtime/analysis/generalised_eigen_solver.hpp"

#include <Eigen/Cholesky>
#include <Eigen/Eigenvalues>
#include <algorithm>
#include <mutex>
#include <numeric>

#include "runtime/analysis/normal_solver.hpp"
#include "runtime/math/kernels.hpp"

namespace conjux {
namespace {

using Eigen::MatrixXd;
using Eigen::VectorXd;

// A result below this fraction of its operands has lost too many digits to cancellation.
constexpr double kMinRelativeMagnitude = 1e-7;

struct PrecisionParts {
  std::vector<std::vector<double>> entries;
  IndexList rows;
  IndexList columns;
  std::vector<std::size_t> dominant;  // one or two of the parts
  std::vector<Position> interior;     // the elements in which all other parts are zero
  std::vector<Position> border;

  [[nodiscard]] MatrixXd make_dense_matrix(std::size_t part) const {
    const auto size = static_cast<Eigen::Index>(interior.size() + border.size());
    MatrixXd full = MatrixXd::Zero(size, size);
    for (std::size_t i = 0; i < rows.size(); ++i)
      full(rows[i], columns[i]) = full(columns[i], rows[i]) = entries[part][i];
    return full;
  }
};

// With padded columns, for the kernel.
class PaddedMatrix {
 public:
  void assign(const MatrixXd& square) {
    values_.setZero(static_cast<Eigen::Index>(pad_to_lanes(square.rows())), square.cols());
    values_.topRows(square.rows()) = square;
  }
  VectorXd operator*(const VectorXd& x) const {
    VectorXd product = VectorXd::Zero(values_.rows());
    add_combination(product.data(), values_.data(), x.data(), x.size(), x.size());
    return product.head(x.size());
  }

 private:
  MatrixXd values_;
};

class GeneralisedEigenSolver {
 public:
  GeneralisedEigenSolver(PrecisionParts parts, std::shared_ptr<const BlockFunction> fallback)
      : parts_(std::move(parts)), fallback_(std::move(fallback)) {}

  void run(std::span<const double* const> in, double* out) {
    std::call_once(prepared_, [this] { is_well_conditioned_ = diagonalise(); });
    if (is_well_conditioned_ && solve(in, out)) return;
    std::vector<double> entries(parts_.rows.size());
    for (std::size_t k = 0; k < parts_.entries.size(); ++k) {
      for (std::size_t i = 0; i < entries.size(); ++i) entries[i] += apply(Op::Mul, in[0][k], parts_.entries[k][i]);
    }
    fallback_->run(std::array<const double*, 3>{entries.data(), in[1], in[2]}, out);
  }

 private:
  bool diagonalise() {
    const auto& [entries, rows, columns, dominant, interior, border] = parts_;
    std::vector<MatrixXd> blocks;
    MatrixXd dominant_sum =
        MatrixXd::Zero(static_cast<Eigen::Index>(interior.size()), static_cast<Eigen::Index>(interior.size()));
    for (const std::size_t k : dominant) {
      blocks.emplace_back(parts_.make_dense_matrix(k)(interior, interior));
      traces_.push_back(blocks.back().trace());
      dominant_sum += blocks.back() /= traces_.back();
    }
    const Eigen::LLT<MatrixXd> llt(dominant_sum);
    const Eigen::ArrayXd pivots = llt.matrixLLT().diagonal().array().square();
    if (llt.info() != Eigen::Success || !(pivots > 100 * kMinRelativeMagnitude * dominant_sum.diagonal().array()).all())
      return false;
    log_determinant_ = pivots.log().sum();
    llt.matrixL().solveInPlace(blocks[0]);
    blocks[0].transposeInPlace();
    llt.matrixL().solveInPlace(blocks[0]);
    const Eigen::SelfAdjointEigenSolver<MatrixXd> eigen(blocks[0]);
    eigenvalues_ = eigen.eigenvalues();
    MatrixXd basis = eigen.eigenvectors();
    llt.matrixU().solveInPlace(basis);
    from_basis_.assign(basis);
    to_basis_.assign(basis.transpose());
    for (std::size_t k = 0; k < entries.size(); ++k) {
      const MatrixXd full = parts_.make_dense_matrix(k);
      couplings_.emplace_back(basis.transpose() * MatrixXd(full(interior, border)));
      corners_.emplace_back(full(border, border));
      diagonals_.emplace_back(full.diagonal());
    }
    return eigen.info() == Eigen::Success;
  }

  // The border is drawn first, from its Schur complement.
  bool solve(std::span<const double* const> in, double* out) const {
    const auto& [entries, rows, columns, dominant, interior, border] = parts_;
    const auto size = static_cast<Eigen::Index>(interior.size() + border.size());
    const Eigen::Map<const VectorXd> shift(in[1], size);
    const Eigen::Map<const VectorXd> normals(in[2], size);
    const double first = in[0][dominant[0]] * traces_[0];
    const double second = dominant.size() > 1 ? in[0][dominant[1]] * traces_[1] : 0;
    const Eigen::ArrayXd diagonal = first * eigenvalues_.array() + second * (1 - eigenvalues_.array());
    if (!(diagonal > kMinRelativeMagnitude * (std::abs(first) + std::abs(second))).all()) return false;
    MatrixXd coupling = in[0][0] * couplings_[0];
    MatrixXd corner = in[0][0] * corners_[0];
    for (std::size_t k = 1; k < entries.size(); ++k) {
      coupling += in[0][k] * couplings_[k];
      corner += in[0][k] * corners_[k];
    }
    const MatrixXd scaled_coupling = coupling.array().colwise() / diagonal;
    const Eigen::LLT<MatrixXd> llt(MatrixXd(corner - coupling.transpose().lazyProduct(scaled_coupling)));
    const Eigen::ArrayXd pivots = llt.matrixLLT().diagonal().array().square();
    if (llt.info() != Eigen::Success || !(pivots > kMinRelativeMagnitude * corner.diagonal().array()).all())
      return false;

    const VectorXd transformed_shift = to_basis_ * VectorXd(shift(interior));
    VectorXd border_draw = shift(border) - scaled_coupling.transpose().lazyProduct(transformed_shift);
    llt.matrixL().solveInPlace(border_draw);
    border_draw += normals(border);
    llt.matrixU().solveInPlace(border_draw);
    Eigen::Map<VectorXd> draw(out, size);
    draw(border) = border_draw;
    draw(interior) =
        from_basis_ * VectorXd(transformed_shift.array() / diagonal - scaled_coupling.lazyProduct(border_draw).array() +
                               normals(interior).array() / diagonal.sqrt());
    out[size] = log_determinant_ + diagonal.log().sum() + pivots.log().sum();
    double weighted_norm = 0;
    for (std::size_t k = 0; k < entries.size(); ++k) weighted_norm += in[0][k] * diagonals_[k].dot(draw.cwiseAbs2());
    double min_relative_pivot = diagonal.minCoeff() / (std::abs(first) + std::abs(second));
    if (!border.empty())
      min_relative_pivot = std::min(min_relative_pivot, (pivots / corner.diagonal().array()).minCoeff());
    out[size + 1] = estimate_solver_error(min_relative_pivot, weighted_norm);
    return true;
  }

  PrecisionParts parts_;
  std::shared_ptr<const BlockFunction> fallback_;
  std::once_flag prepared_;  // many blocks are set up and never solved
  bool is_well_conditioned_ = false;
  std::vector<double> traces_;  // scale factors of the dominant parts
  VectorXd eigenvalues_;        // in the basis, the dominant parts are these and one minus these
  double log_determinant_ = 0;  // of their sum
  PaddedMatrix to_basis_;
  PaddedMatrix from_basis_;
  std::vector<MatrixXd> couplings_;  // of each part, between the basis and the border
  std::vector<MatrixXd> corners_;
  std::vector<VectorXd> diagonals_;
};

}  // namespace

std::shared_ptr<const BlockFunction> make_generalised_eigen_solver(
    std::vector<std::vector<double>> parts, const IndexList& rows, const IndexList& columns,
    const std::shared_ptr<const BlockFunction>& fallback) {
  const std::size_t size = fallback->input_sizes[1];
  const std::size_t part_count = parts.size();
  std::vector<std::vector<bool>> touched(part_count, std::vector<bool>(size));
  for (std::size_t k = 0; k < part_count; ++k) {
    for (std::size_t i = 0; i < rows.size(); ++i) {
      if (parts[k][i] != 0) touched[k][rows[i]] = touched[k][columns[i]] = true;
    }
  }
  std::vector<std::size_t> order(part_count);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater<>(),
                           [&](std::size_t k) { return std::count(touched[k].begin(), touched[k].end(), true); });
  const auto others = std::span(order).subspan(std::min<std::size_t>(part_count, 2));
  PrecisionParts sorted{std::move(parts), rows, columns, {order.data(), others.data()}};
  for (std::size_t element = 0; element < size; ++element) {
    const bool is_border = std::ranges::any_of(others, [&](std::size_t k) { return touched[k][element]; });
    (is_border ? sorted.border : sorted.interior).push_back(static_cast<Position>(element));
  }
  const auto dimension = static_cast<double>(size);
  const double border_width = static_cast<double>(sorted.border.size()) + 3;
  const double cost_ns =
      1000 + 0.25 * dimension * dimension + dimension * border_width * (border_width + static_cast<double>(part_count));
  if (sorted.interior.empty() || 2 * cost_ns > fallback->cost_ns) return nullptr;
  const auto solver = std::make_shared<GeneralisedEigenSolver>(std::move(sorted), fallback);
  BlockFunction function{"solve", solver.get(), {part_count, size, size}, size + 2};
  function.run = std::bind_front(&GeneralisedEigenSolver::run, solver);
  function.is_opaque = true;
  function.cost_ns = cost_ns;
  return std::make_shared<const BlockFunction>(std::move(function));
}

}  // namespace conjux
