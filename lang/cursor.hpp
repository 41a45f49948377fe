// Parser state common to all grammars: source positions, and the reporting of syntax errors.
#pragma once

#include <string_view>

#include "lang/source.hpp"

namespace conjux::grammar {

class Cursor {
 public:
  explicit Cursor(const Source& source) : source_(&source) {}

  [[nodiscard]] const Source& get_source() const { return *source_; }
  [[nodiscard]] Span make_span(const char* begin, const char* end) const;

  // Records skipped whitespace and comments, so that an error can point before them.
  void record_whitespace(Span whitespace);
  [[noreturn]] void throw_expected(Span position, std::string_view expectation, std::string_view hint = {}) const;

 protected:
  [[nodiscard]] Span find_previous_token_end(Span position) const;
  // Whether a line or the source has ended since the previous token.
  [[nodiscard]] bool has_line_ended(Span position) const;
  [[nodiscard]] Span peek_token(Span position) const;

 private:
  const Source* source_;
  Span last_whitespace_;
};

inline Span merge_spans(Span first, Span last) { return {first.source, first.begin, last.end}; }

// An identifier or string literal without its quotes, if it has any.
std::string_view strip_quotes(Span token);

}  // namespace conjux::grammar
