// Registers the manual's example family, so that every test that iterates over the registry covers it.
#include "runtime/distributions/registry.hpp"

namespace conjux::families {

Family rayleigh();
[[maybe_unused]] const bool kRegistered = (register_family(rayleigh()), true);

}  // namespace conjux::families
