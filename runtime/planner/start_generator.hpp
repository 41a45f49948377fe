// Dispersed states from which to search for modes.
#pragma once

#include <memory>
#include <vector>

#include "runtime/mcmc/kernel_list.hpp"
#include "runtime/problem/label_partition.hpp"
#include "runtime/sampling/plan.hpp"
#include "runtime/types/tuning/multimodality.hpp"

namespace conjux {

// Forward sampling of every latent variable that has a proper prior. Empty if that is not a draw from the priors of the
// joint density, as under a sum constraint.
std::vector<Update> make_prior_draw(const Problem& problem, const ModeSearchTuning& tuning);

class StartGenerator {
 public:
  // `gibbs` updates every latent variable. The arguments must outlive the generator.
  StartGenerator(const Problem& problem, const Plan& gibbs, std::span<const LabelSymmetry> symmetries,
                 const ModeSearchTuning& tuning);

  // Whether the next start is a perturbation of the state that the chain holds, and not independent of it.
  [[nodiscard]] bool is_next_perturbation() const;
  // Moves the chain to the next start. The kinds alternate, so that no one of them decides what is found.
  void generate_start();
  // Runs one Gibbs sweep. `held` keeps its value, unless that makes the state impossible.
  void run_sweep(Position held = kInvalidIndex);
  double compute_log_density();
  ChainState& get_chain() { return chain_; }

 private:
  enum class StartKind : std::uint8_t { Moderate, Prior, Partition, MovedCentre, SignFlip };

  bool try_start(StartKind kind);
  void fit_parameters_to_labels();

  const Problem& problem_;
  const Plan& gibbs_;
  const ModeSearchTuning& tuning_;
  ChainState chain_;
  State saved_;
  Program density_;
  Evaluator density_evaluator_;
  KernelList sweep_kernels_;
  std::optional<KernelList> prior_kernels_;  // built on first use
  std::vector<LabelPartition> partitions_;
  std::vector<IndexList> sign_flip_groups_;
  std::vector<StartKind> kinds_;
  std::size_t start_count_ = 0;
};

}  // namespace conjux
