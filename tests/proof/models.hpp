// Models for the inference tests, built from source text or loaded from the gallery.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>
#include <filesystem>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include "lang/parse.hpp"
#include "runtime/analysis/latent_gaussian_field.hpp"
#include "runtime/api/options.hpp"
#include "runtime/data/read.hpp"
#include "runtime/model/bind.hpp"
#include "runtime/types/posterior.hpp"
#include "tests/catch.hpp"

namespace conjux::test {

// Reads a test size from the environment variable `name`, so that longer runs can be requested.
inline std::size_t read_environment_count(const char* name, std::size_t default_value) {
  const char* text = std::getenv(name);
  return text == nullptr ? default_value : std::stoul(text);
}

inline std::shared_ptr<const syntax::Program> parse_test_program(Source source) {
  const std::array library{std::filesystem::path(CONJUX_SOURCE_DIR) / "library"};
  return std::make_shared<const syntax::Program>(parse_program(std::move(source), library));
}

inline Model make_model(const std::string& text, const DataSet& data = {}) {
  return conjux::bind(parse_test_program({"model.cjx", text}), data);
}

inline Posterior run_inference(const Model& model, const Settings& settings) {
  return conjux::run_inference(model, make_inference_options(settings), make_output_request(settings));
}

struct GalleryModel {
  std::string name;
  std::shared_ptr<const syntax::Program> program;
  DataSet data;
};

// Loads each model with the data file named on its "Run:" line.
inline std::vector<GalleryModel> load_gallery() {
  const std::filesystem::path root = CONJUX_SOURCE_DIR;
  std::vector<GalleryModel> models;
  for (const auto& entry : std::filesystem::directory_iterator(root / "models")) {
    if (entry.path().extension() != ".cjx") continue;
    const Source source = read_source(entry.path());
    GalleryModel& model = models.emplace_back(GalleryModel{entry.path().stem(), parse_test_program(source)});
    const std::size_t option_offset = source.text.find("--data ");
    if (option_offset == std::string::npos) continue;
    const std::size_t path_offset = source.text.find(' ', option_offset) + 1;
    std::vector<std::string> requested_names;
    for (const syntax::DataDeclaration& declaration : model.program->data) requested_names.push_back(declaration.name);
    model.data = read_data(root / source.text.substr(path_offset, source.text.find('\n', path_offset) - path_offset),
                           requested_names)
                     .arrays;
  }
  std::ranges::sort(models, {}, &GalleryModel::name);
  return models;
}

// Fits the whitening transform of a latent Gaussian field of any size at one state.
inline std::optional<WhiteningTransform> fit_whitening_transform(const State& state, const JointDensity& joint,
                                                                 StateAllocator& allocator) {
  std::optional<LatentGaussianField> field = LatentGaussianField::find_largest(joint, 1, allocator);
  if (!field) return std::nullopt;
  Random random(1, 0);
  field->record_state(state, random);
  return field->fit_whitening();
}

inline Marginal get_marginal(const Posterior& posterior, const std::string& name) {
  const auto result = std::ranges::find(posterior.variables, name, &Marginal::name);
  if (result == posterior.variables.end()) throw std::out_of_range("the posterior has no " + name);
  return *result;
}

inline void check_mean(const Posterior& posterior, const std::string& name, double expected) {
  const Marginal actual = get_marginal(posterior, name);
  CAPTURE(name, posterior.warnings);
  CHECK(posterior.trustworthy);
  CHECK(actual.mean ==
        Approx(expected).epsilon(1e-6).margin(actual.sampling ? 5 * std::fmax(actual.sampling->mcse, 0) : 0));
}

}  // namespace conjux::test
