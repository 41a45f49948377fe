// Builds a model from a syntax tree and data.
#pragma once

#include <cstdint>
#include <memory>

#include "runtime/model/model.hpp"
#include "runtime/types/data.hpp"

namespace conjux {

enum class BindingMode : std::uint8_t {
  Posterior,
  Prior,      // the left side of `~` is latent even if it is data, which then give only its shape
  DataBlock,  // BUGS's data { } instead of the model
};

// Throws Error. Supplied data override the program's inline values.
Model bind(std::shared_ptr<const syntax::Program> program, const DataSet& supplied,
           BindingMode mode = BindingMode::Posterior);

}  // namespace conjux
