// The names of the inference methods.
#pragma once

#include <string_view>

#include "runtime/types/posterior.hpp"

namespace conjux {

struct MethodName {
  std::string_view key;  // in JSON
  std::string_view description;
};

constexpr MethodName get_method_name(Method method) {
  switch (method) {
    case Method::Exact:
      return {"exact", "exact posterior"};
    case Method::Laplace:
      return {"laplace", "Laplace approximation (the normal at the posterior mode)"};
    case Method::Moments:
      return {"moments", "moment matching (the normal with the posterior's mean and variance)"};
    case Method::Mcmc:
      return {"mcmc", "MCMC"};
  }
  return {};
}

// Draws loaded from files have no schedule and no sampler settings.
inline bool is_loaded_from_files(const Posterior& posterior) {
  return posterior.method == Method::Mcmc && posterior.schedule.empty();
}

}  // namespace conjux
