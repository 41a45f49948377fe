// Options of a run.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/types/approach.hpp"
#include "runtime/types/data.hpp"
#include "runtime/types/draws.hpp"

namespace conjux {

struct Settings {
  Approach approach = Approach::Auto;
  std::size_t chains = 4;
  // Runs this chain (from 1) alone, with the draws that it would have had among the others. Needs `draws`.
  std::optional<std::size_t> only_chain;
  std::size_t warmup = 1000;
  // Retained per chain. If unset, sampling continues until the convergence diagnostics pass or the budget is spent.
  std::optional<std::size_t> draws;
  std::size_t thin = 1;
  double budget_seconds = 60;  // of nominal processor time, counted so that a seed fixes the result
  std::uint64_t seed = 1;
  std::size_t threads = 1;

  // Variables, elements such as "mu[2]", or "deviance". Empty: all unobserved variables except long arrays.
  std::vector<std::string> monitor;
  // Variables that are also reported, whatever their size, unless `monitor` selects elements of them.
  std::vector<std::string> also_monitor;
  std::vector<DataSet> inits;  // initial values, assigned to the chains cyclically
  bool raw_labels = false;     // disables the correction of label switching
  bool summarise = true;       // otherwise no marginals and no diagnostics
  bool want_draws = false;     // also from a posterior that needs none for its summary
  bool want_stats = false;     // records the log density and the NUTS diagnostics of each draw
  bool dic = false;
  bool derive = false;  // gives the schedule its formulas and derivations, as `explain` does

  // Called on the caller's thread, with a stage and its completed fraction.
  std::function<void(std::string_view, double)> progress;
  // Once this is true, the run ends with the draws that it has.
  const std::atomic<bool>* stop = nullptr;
  // If set, with `draws` given and `summarise` off, it gets the next draws of every chain, and none are kept.
  std::function<void(const Draws&)> stream;
};

}  // namespace conjux
