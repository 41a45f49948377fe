// Writes draws to their output files.
#include "runtime/api/draw_files.hpp"

#include "lang/error.hpp"
#include "runtime/report/coda.hpp"
#include "runtime/report/draws_csv.hpp"
#include "runtime/report/stan_csv.hpp"

namespace conjux {

DrawFiles::DrawFiles(Outputs& outputs, const DrawPaths& paths, Settings& settings)
    : first_chain_(settings.only_chain.value_or(1)), thread_count_(settings.threads) {
  const std::size_t chain_count = settings.only_chain ? 1 : settings.chains;
  if (paths.csv) csv_ = &outputs.open(*paths.csv);
  if (paths.coda_stem) coda_ = std::make_unique<CodaFiles>(outputs, *paths.coda_stem, chain_count);
  if (paths.stan_stem) stan_ = std::make_unique<StanFiles>(outputs, *paths.stan_stem, chain_count, first_chain_);
  if (paths.has_any_path()) settings.want_draws = true;
  if (stan_) settings.want_stats = true;
  if (csv_ != nullptr && !coda_ && !stan_ && settings.draws && !settings.summarise) {
    settings.stream = [this, iteration_count = *settings.draws](const Draws& new_draws) {
      append_csv(new_draws, iteration_count);
    };
  }
}

DrawFiles::~DrawFiles() = default;

void DrawFiles::append_csv(const Draws& draws, std::size_t iteration_count) {
  if (draws.get_iteration_count() == 0) return;
  if (!writer_) writer_ = std::make_unique<CsvWriter>(*csv_, draws.columns, iteration_count, thread_count_);
  for (std::size_t chain = 0; chain < draws.chains.size(); ++chain) {
    writer_->append_rows(first_chain_ + chain, draws.chains[chain]);
  }
}

void DrawFiles::write(const Posterior& posterior) {
  const Draws& draws = posterior.draws;
  if ((csv_ != nullptr || coda_ || stan_) && !writer_ && draws.get_iteration_count() == 0) {
    throw Error("there are no draws to write",
                "Either the run was stopped too early, or nothing is monitored: name variables with --monitor.");
  }
  if (csv_ != nullptr && !writer_) append_csv(draws, draws.get_iteration_count());
  if (coda_) coda_->append_draws(draws, posterior.warmup + 1, posterior.thin);
  if (stan_) stan_->write(posterior);
}

}  // namespace conjux
