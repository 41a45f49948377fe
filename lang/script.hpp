// Parses a JAGS command script into a list of commands, without executing them.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "lang/source.hpp"

namespace conjux::script {

enum class CommandKind : std::uint8_t {
  ModelIn,        // model in FILE
  ModelClear,     // model clear
  DataIn,         // data in FILE
  DataTo,         // data to FILE
  DataClear,      // data clear
  Compile,        // compile [, nchains(N)]
  ParametersIn,   // parameters in FILE [, chain(N)], also spelt inits in
  ParametersTo,   // parameters to FILE [, chain(N)]
  Initialize,     // initialize
  Adapt,          // adapt N [, by(N)]
  Update,         // update N [, by(N)]
  Monitor,        // monitor [set] VARIABLE [, thin(N) type(NAME)]
  MonitorClear,   // monitor clear VARIABLE [, type(NAME)]
  Coda,           // coda VARIABLE|* [, stem(FILE)]
  SamplersTo,     // samplers to FILE
  Load,           // load MODULE
  Unload,         // unload MODULE
  ListModules,    // list modules
  ListFactories,  // list factories, type(NAME)
  SetFactory,     // set factory NAME on|off, type(NAME)
  Cd,             // cd DIRECTORY
  Pwd,            // pwd
  Dir,            // dir
  Run,            // run FILE
  Exit,           // exit
};

// One index of `mu[2, 1:3]`, inclusive.
struct IndexRange {
  std::int64_t first = 1;
  std::int64_t last = 1;
  bool operator==(const IndexRange&) const = default;
};

struct Command {
  CommandKind kind = CommandKind::Exit;
  Span span;
  std::string name;                                // file, directory, module, factory or variable ("*": all)
  std::vector<std::optional<IndexRange>> indices;  // of the variable; an empty index selects all
  std::int64_t iteration_count = 0;
  std::int64_t chain_count = 1;
  std::optional<std::int64_t> chain;  // from 1; every chain if absent
  std::int64_t thin = 1;
  std::string type = "trace";
  std::string stem = "CODA";
};

struct Script {
  std::shared_ptr<const Source> source;
  std::vector<Command> commands;
};

// Throws Error.
Script parse_script(Source source);

}  // namespace conjux::script
