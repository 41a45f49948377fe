// A libFuzzer target: in every grammar, any input yields a result or an Error.
#include <cstdint>
#include <cstdlib>
#include <string>

#include "lang/error.hpp"
#include "lang/parse.hpp"
#include "lang/script.hpp"

namespace {

void check_spans(const conjux::syntax::Expression& tree) {
  const conjux::Span& span = tree.span;
  if (span.source == nullptr || span.begin > span.end || span.end > span.source->text.size()) std::abort();
  for (const auto& child : tree.children) check_spans(child);
}

void parse_model(const conjux::Source& source) {
  const conjux::syntax::Program program = conjux::parse_program(source);
  for (const auto& statement : program.statements) {
    check_spans(statement.target);
    check_spans(statement.value);
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* bytes, std::size_t size) {
  const std::string text(bytes, bytes + size);
  try {
    // Imports would let the input open files, so `import "x"` is left to the tests.
    if (text.find("import") == std::string::npos) parse_model({"input", text});
  } catch (const conjux::Error&) {  // rejecting the input is valid
  }
  try {
    conjux::script::parse_script({"input.cmd", text});
  } catch (const conjux::Error&) {
  }
  return 0;
}
