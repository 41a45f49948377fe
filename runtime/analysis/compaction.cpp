#include "runtime/analysis/compaction.hpp"

#include <fmt/format.h>

#include <Eigen/QR>
#include <algorithm>
#include <cmath>

#include "runtime/types/tuning/analysis.hpp"
#include "runtime/types/tuning/expansion.hpp"

namespace conjux {
namespace {

// offset + sum of coefficient * feature, where offset and coefficients are data.
struct LinearCombination {
  Expr offset = 0;
  std::vector<Expr> features;
  std::vector<Expr> coefficients;
  int budget = kDefaultExpansionTuning.max_combination_visits;

  void add_term(const Expr& e, const Expr& coefficient, const Expr& scale) {
    if (!e.is_constant() && (e.is_uniform() || --budget < 0)) return add_feature(scale * e, coefficient);
    if (e.is_constant()) {
      scale.equals(1) ? void(offset += coefficient * e) : add_feature(scale, coefficient * e);

    } else if (e.is(Op::Add) || e.is(Op::Sub)) {
      add_term(e[0], coefficient, scale);
      add_term(e[1], e.is(Op::Add) ? coefficient : -coefficient, scale);
    } else if (e.is(Op::Neg)) {
      add_term(e[0], -coefficient, scale);
    } else if (e.is(Op::Mul) && e[0].is_constant()) {
      add_term(e[1], coefficient * e[0], scale);
    } else if (e.is(Op::Mul) && (e[0].is_uniform() || e[1].is_uniform())) {
      const std::size_t uniform = e[0].is_uniform() ? 0 : 1;
      add_term(e[1 - uniform], coefficient, scale * e[uniform]);
    } else if (e.is(Op::Div) && e[1].is_constant()) {
      add_term(e[0], coefficient / e[1], scale);
    } else {
      add_feature(scale * e, coefficient);
    }
  }

  void add_feature(const Expr& feature, const Expr& coefficient) {
    const auto existing = std::find(features.begin(), features.end(), feature);
    if (existing != features.end()) {
      coefficients[existing - features.begin()] += coefficient;
      return;
    }
    features.push_back(feature);
    coefficients.push_back(coefficient);
  }
};

// The factor R of the QR decomposition of the given `rows` of `columns`, computed in batches of rows.
Eigen::MatrixXd compute_qr_triangle(std::span<const Expr> columns, const Expr& scale, const IndexList& rows) {
  const auto column_count = static_cast<Eigen::Index>(columns.size());
  const auto row_count = static_cast<Eigen::Index>(rows.size());
  const Eigen::Index batch_size = std::max<Eigen::Index>(512, 4 * column_count);
  Eigen::MatrixXd triangle(0, column_count);
  for (Eigen::Index first = 0; first < row_count; first += batch_size) {
    const Eigen::Index carried_rows = triangle.rows();
    Eigen::MatrixXd block(carried_rows + std::min(batch_size, row_count - first), column_count);
    block.topRows(carried_rows) = triangle;
    for (Eigen::Index j = 0; j < column_count; ++j) {
      for (Eigen::Index i = carried_rows; i < block.rows(); ++i) {
        const Position row = rows[first + i - carried_rows];
        block(i, j) = scale.at(row) * columns[j].at(row);
      }
    }
    const Eigen::HouseholderQR<Eigen::Ref<Eigen::MatrixXd>> in_place_qr(block);
    triangle = block.topRows(std::min(column_count, block.rows())).triangularView<Eigen::Upper>();
  }
  return triangle;
}

// Factors that sum to data * weight * residual^2. Empty unless they need far fewer rows.
std::vector<Factor> reduce_squares(const Expr& data, const Expr& weight, const Expr& residual, const Factor& original) {
  if (compute_constant_range(data).upper > 0) return {};
  LinearCombination linear;
  linear.add_term(residual, 1, 1);
  const std::size_t feature_count = linear.features.size();
  if (feature_count == 1 && linear.features[0].is_uniform() && linear.coefficients[0].is_uniform())
    return {};  // the summation centres this case
  std::vector<Expr> keys = linear.features;
  keys.push_back(weight);
  const IndexList classes = compute_row_classes(keys, original.row_count);
  if (2 * static_cast<std::size_t>(classes.get_max() + 1) > original.row_count) return {};
  const std::vector<IndexList> groups = partition_rows(classes);
  std::size_t reduced_row_count = 0;
  for (const IndexList& group : groups) reduced_row_count += std::min(group.size(), feature_count);
  if (3 * reduced_row_count > 2 * original.row_count) return {};

  linear.coefficients.push_back(linear.offset);
  const Expr scale = sqrt(-data);
  std::vector<std::vector<double>> columns(feature_count + 1);
  std::vector<Position> source_rows;
  std::vector<double> residual_squares;
  for (const IndexList& group : groups) {
    const Eigen::MatrixXd triangle = compute_qr_triangle(linear.coefficients, scale, group);
    const auto last = static_cast<Eigen::Index>(feature_count);
    for (Eigen::Index i = 0; i < std::min(last, triangle.rows()); ++i) {
      for (Eigen::Index j = 0; j <= last; ++j) columns[j].push_back(triangle(i, j));
      source_rows.push_back(group[0]);
    }
    residual_squares.push_back(triangle.rows() > last ? triangle(last, last) * triangle(last, last) : 0);
  }
  const IndexList kept_rows(std::move(source_rows));
  Expr rotated = make_constant(columns[feature_count], "Qy[r]");
  for (std::size_t j = 0; j < feature_count; ++j) {
    rotated += make_constant(columns[j], fmt::format("R[r,{}]", j + 1)) * take(linear.features[j], kept_rows);
  }
  const Expr weighted_rss = make_constant(residual_squares, "RSS") * take(weight, find_representatives(classes));
  return {{-(take(weight, kept_rows) * square(rotated)), reduced_row_count, original.span},
          merge_duplicate_rows({-weighted_rss, groups.size(), original.span})};
}

// Moves the squared terms of data * weight * e into `extracted`, and returns the remainder of e.
Expr extract_squares(const Expr& e, const Expr& data, const Expr& weight, const Factor& original,
                     std::vector<Factor>& extracted, int depth = 0) {
  if (e.is_uniform() || depth == kDefaultCompactionTuning.max_search_depth) return e;
  const auto extract_from = [&](const Expr& part, const Expr& by) {
    const ScaledData parts = match_scaled_data(by).value_or(ScaledData{1, by});
    return extract_squares(part, data * parts.data, weight * parts.factor, original, extracted, depth + 1);
  };
  if (e.is(Op::Add) || e.is(Op::Sub))
    return apply(e->op, {extract_from(e[0], 1), extract_from(e[1], e.is(Op::Add) ? 1 : -1)});
  if (e.is(Op::Neg)) return -extract_from(e[0], -1);
  if (e.is(Op::Mul)) return e[0] * extract_from(e[1], e[0]);
  if (e.is(Op::Div)) return extract_from(e[0], 1 / e[1]) / e[1];
  if (!e.is(Op::Square)) return e;
  const std::vector<Factor> reduced = reduce_squares(data, weight, e[0], original);
  extracted.insert(extracted.end(), reduced.begin(), reduced.end());
  return reduced.empty() ? e : Expr(0);
}

}  // namespace

Factor merge_duplicate_rows(const Factor& factor) {
  if (factor.row_count < kDefaultCompactionTuning.min_row_count || factor.value.is_uniform()) return factor;
  // Classifying rows takes several times their memory, so a large table is first tested for duplicates on a prefix.
  if (factor.row_count > kDefaultCompactionTuning.large_row_count) {
    const Factor prefix = factor.select_rows(IndexList::make_identity(factor.row_count / 16));
    if (!prefix.value.is_uniform() && merge_duplicate_rows(prefix).row_count == prefix.row_count) return factor;
  }
  const IndexList classes = compute_row_classes({&factor.value, 1}, factor.row_count);
  const std::size_t class_count = classes.get_max() + 1;
  if (4 * class_count > 3 * factor.row_count) return factor;
  std::vector<double> counts(class_count);
  for (std::size_t i = 0; i < factor.row_count; ++i) ++counts[classes[i]];
  return {make_constant(std::move(counts), "count[i]") * take(factor.value, find_representatives(classes)), class_count,
          factor.span};
}

std::vector<Factor> compact_factor(const Factor& factor) {
  if (factor.row_count < kDefaultCompactionTuning.min_row_count) return {factor};
  std::vector<Factor> parts;
  const Expr remainder = extract_squares(factor.value, 1, 1, factor, parts);
  parts.push_back(merge_duplicate_rows({remainder, factor.row_count, factor.span}));
  return parts;
}

}  // namespace conjux
