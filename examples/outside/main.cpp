// Registers a family, and fits a model that uses it to data in memory.
#include <iostream>

#include "runtime/api/conjux.hpp"

namespace conjux::families {
Family rayleigh();
}

int main() {
  using namespace conjux;
  try {
    register_family(families::rayleigh());
    const ParsedModel model = parse_model("data height; s2 ~ InvGamma(3, 2); height ~ Rayleigh(s2)");
    const Data data = gather_data(model, {.arrays = {{"height", {.shape = {3}, .values = {1.2, 0.7, 2.1}}}}});
    const Posterior posterior = BoundModel(model, data).run({});
    for (const Marginal& variable : posterior.variables) {
      std::cout << variable.name << " has mean " << variable.mean << " and sd " << variable.sd << '\n';
    }
  } catch (const Error& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
