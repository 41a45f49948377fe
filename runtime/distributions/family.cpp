#include "runtime/distributions/family.hpp"

namespace conjux {

Interval Family::get_support(Arguments arguments) const { return support ? support(arguments) : Interval{}; }

}  // namespace conjux
