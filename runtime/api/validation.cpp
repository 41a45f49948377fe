#include "runtime/api/validation.hpp"

#include <fmt/format.h>

#include "runtime/model/model.hpp"

namespace conjux {

void require_statements(const syntax::Program& program) {
  if (!program.statements.empty()) return;
  throw Error(fmt::format("'{}' contains no model", program.sources.front()->name),
              "A model has at least one statement, such as p ~ Beta(1, 1).");
}

void validate_settings(const Settings& settings) {
  if (settings.chains == 0 || settings.thin == 0 || settings.threads == 0 || settings.draws == 0U) {
    throw Error("chains, draws, thin and threads must each be at least 1");
  }
  if (settings.only_chain && (!settings.draws || *settings.only_chain < 1 || *settings.only_chain > settings.chains)) {
    throw Error(fmt::format("a single chain needs a number from 1 to {}, and a number of draws", settings.chains));
  }
}

}  // namespace conjux
