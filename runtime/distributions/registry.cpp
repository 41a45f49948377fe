#include "runtime/distributions/registry.hpp"

#include <deque>
#include <mutex>

#include "lang/error.hpp"

namespace conjux {

namespace families {
#define CONJUX_FAMILY(name) Family name();
#include "family_list.inc"
#undef CONJUX_FAMILY
}  // namespace families

namespace {

struct Registry {
  Registry() {
    for (const auto make_family : {
#define CONJUX_FAMILY(name) &families::name,
#include "family_list.inc"
#undef CONJUX_FAMILY
         }) {
      entries.push_back(make_family());
    }
    built_in_count = entries.size();
  }

  [[nodiscard]] const Family* find_by_name(std::string_view name) const {
    for (const Family& family : entries) {
      if (family.name == name) return &family;
    }
    return nullptr;
  }

  std::mutex mutex;
  std::deque<Family> entries;  // a deque, so that none moves when one is added
  std::size_t built_in_count = 0;
};

Registry& get_registry() {
  static Registry instance;
  return instance;
}

}  // namespace

std::vector<const Family*> get_all_families() {
  const std::scoped_lock lock(get_registry().mutex);
  std::vector<const Family*> result;
  for (const Family& family : get_registry().entries) result.push_back(&family);
  return result;
}

const Family* find_family(std::string_view name) {
  const std::scoped_lock lock(get_registry().mutex);
  return get_registry().find_by_name(name);
}

bool is_built_in(const Family& family) {
  const std::scoped_lock lock(get_registry().mutex);
  for (std::size_t k = 0; k < get_registry().built_in_count; ++k) {
    if (&get_registry().entries[k] == &family) return true;
  }
  return false;
}

void register_family(Family family) {
  if (!family.log_density) throw Error("the distribution '" + family.name + "' has no density", "Set its log_density.");
  if (family.rank > 0 && !(family.shape && family.draw)) {
    throw Error("the distribution '" + family.name + "' is of vectors or matrices", "Set its shape and its draw.");
  }
  const std::scoped_lock lock(get_registry().mutex);
  if (get_registry().find_by_name(family.name) != nullptr) {
    throw Error("there is already a distribution '" + family.name + "'", "Choose another name.");
  }
  get_registry().entries.push_back(std::move(family));
}

}  // namespace conjux
