// Grammar selection and import resolution.
#include "lang/parse.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "lang/cursor.hpp"
#include "lang/error.hpp"
#include "lang/grammars.hpp"
#include "lang/limits.hpp"

namespace conjux {
namespace {

namespace fs = std::filesystem;

// Identifies a file independently of the path used to import it.
fs::path get_canonical_path(const fs::path& path) {
  std::error_code error_code;
  const fs::path canonical = fs::canonical(path, error_code);
  return error_code ? path : canonical;
}

class Importer {
 public:
  Importer(syntax::Program& program, std::span<const fs::path> library_directories,
           std::span<const EmbeddedFile> embedded_files)
      : program_(&program), library_directories_(library_directories), embedded_files_(embedded_files) {}

  void load_imports(const Source& importer, const std::vector<Span>& imports) {
    import_stack_.push_back(get_canonical_path(importer.name));
    for (const Span& quoted_path : imports) {
      const fs::path path = resolve_import(quoted_path);
      if (std::ranges::count(import_stack_, get_canonical_path(path)) > 0) {
        throw Error(quoted_path,
                    fmt::format("import cycle: '{}' imports itself, directly or indirectly", path.string()),
                    "Move the shared definitions into a separate file.");
      }
      if (import_stack_.size() > syntax::kMaxImportDepth) {
        throw Error(quoted_path, fmt::format("imports are nested more than {} deep", syntax::kMaxImportDepth),
                    "Import the files from the model itself.");
      }
      if (loaded_paths_.insert(get_canonical_path(path)).second) load_file(path);
    }
    import_stack_.pop_back();
  }

 private:
  [[nodiscard]] const EmbeddedFile* find_embedded_file(const fs::path& path) const {
    const auto match = std::ranges::find(embedded_files_, path.lexically_normal(), [](const EmbeddedFile& file) {
      return fs::path(kEmbeddedDirectory) / file.name;
    });
    return match != embedded_files_.end() ? &*match : nullptr;
  }

  [[nodiscard]] fs::path resolve_import(const Span& quoted_path) const {
    const std::string name(grammar::strip_quotes(quoted_path));
    std::vector<fs::path> directories{fs::path(quoted_path.source->name).parent_path()};
    directories.insert(directories.end(), library_directories_.begin(), library_directories_.end());
    directories.emplace_back(kEmbeddedDirectory);
    std::error_code ignored;
    for (const fs::path& directory : directories) {
      for (const fs::path& path : {directory / name, directory / (name + ".cjx")}) {
        if (find_embedded_file(path) != nullptr) return path.lexically_normal();
        if (fs::is_regular_file(path, ignored)) return path;
      }
    }
    std::vector<std::string> library_names;
    for (const EmbeddedFile& file : embedded_files_) library_names.push_back(fs::path(file.name).stem().string());
    for (const fs::path& directory : library_directories_) {
      for (const auto& entry : fs::directory_iterator(directory, ignored)) {
        if (entry.path().extension() == ".cjx") library_names.push_back(entry.path().stem().string());
      }
    }
    const std::string suggestion = suggest_spelling(fs::path(name).stem().string(), library_names);
    throw Error(quoted_path, fmt::format("cannot find '{}' to import", name),
                suggestion.empty() ? "Name a file relative to this one, or one of the library's." : suggestion);
  }

  void load_file(const fs::path& path) {
    const EmbeddedFile* embedded = find_embedded_file(path);
    const Source& source = *program_->sources.emplace_back(std::make_shared<const Source>(
        embedded != nullptr ? Source{path.string(), std::string(embedded->text)} : read_source(path)));
    syntax::Program library;
    const std::vector<Span> imports = grammar::parse_native(source, library);
    const auto reject_unless_empty = [](const auto& entries) {
      if (entries.empty()) return;
      throw Error(entries.front().span, "an imported file may contain only distributions, functions and imports",
                  "Move this into the model.");
    };
    reject_unless_empty(library.data);
    reject_unless_empty(library.statements);
    reject_unless_empty(library.estimates);
    std::ranges::move(library.functions, std::back_inserter(program_->functions));
    std::ranges::move(library.distributions, std::back_inserter(program_->distributions));
    load_imports(source, imports);
  }

  syntax::Program* program_;
  std::span<const fs::path> library_directories_;
  std::span<const EmbeddedFile> embedded_files_;
  std::vector<fs::path> import_stack_;  // the files being parsed, the model first
  std::set<fs::path> loaded_paths_;
};

bool is_bugs(const Source& source) {
  const fs::path extension = fs::path(source.name).extension();
  return extension == ".bug" || extension == ".jags" || (extension != ".cjx" && grammar::has_model_block(source));
}

void reject_duplicate_names(const auto&... lists) {
  std::map<std::string_view, Span> first_declarations;
  const auto register_names = [&](const auto& list) {
    for (const auto& entry : list) {
      if (const auto [existing, is_inserted] = first_declarations.emplace(entry.name, entry.span); !is_inserted) {
        throw Error(entry.span, fmt::format("'{}' is declared twice", entry.name),
                    fmt::format("The other is at {}. Remove or rename one.", existing->second.format_location()));
      }
    }
  };
  (register_names(lists), ...);
}

}  // namespace

syntax::Program parse_program(Source source, std::span<const fs::path> library_directories,
                              std::span<const EmbeddedFile> embedded_files) {
  syntax::Program program;
  const Source& model = *program.sources.emplace_back(std::make_shared<const Source>(std::move(source)));
  if (is_bugs(model)) {
    grammar::parse_bugs(model, program);
    grammar::lower_bugs(program);
  } else {
    Importer(program, library_directories, embedded_files).load_imports(model, grammar::parse_native(model, program));
  }
  reject_duplicate_names(program.data);
  reject_duplicate_names(program.functions, program.distributions);
  return program;
}

}  // namespace conjux
