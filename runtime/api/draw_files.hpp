// The output files for draws: opened before the run, and written during or after it.
#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>

#include "runtime/report/outputs.hpp"
#include "runtime/types/posterior.hpp"
#include "runtime/types/settings.hpp"

namespace conjux {

class CodaFiles;
class CsvWriter;
class StanFiles;

struct DrawPaths {
  std::optional<std::filesystem::path> csv;
  std::optional<std::string> coda_stem;
  std::optional<std::string> stan_stem;

  [[nodiscard]] bool has_any_path() const { return csv || coda_stem || stan_stem; }
};

class DrawFiles {
 public:
  // Opens the files in `outputs`, which the caller commits. Modifies `settings` to request draws, and to stream them to
  // this object if nothing else needs them, so this object must outlive the run.
  DrawFiles(Outputs& outputs, const DrawPaths& paths, Settings& settings);
  DrawFiles(const DrawFiles&) = delete;
  DrawFiles& operator=(const DrawFiles&) = delete;
  ~DrawFiles();

  void write(const Posterior& posterior);

 private:
  void append_csv(const Draws& draws, std::size_t iteration_count);

  std::size_t first_chain_;
  std::size_t thread_count_;
  OutputFile* csv_ = nullptr;
  std::unique_ptr<CsvWriter> writer_;
  std::unique_ptr<CodaFiles> coda_;
  std::unique_ptr<StanFiles> stan_;
};

}  // namespace conjux
