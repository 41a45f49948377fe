// The grammar of JAGS scripts: a line is split into words, indices and options, then matched against `kCommandSyntax`.
#include "lang/script.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <charconv>
#include <span>

#include "lang/tokens.hpp"

namespace conjux::grammar {
namespace {

using script::CommandKind;

enum class OperandKind : std::uint8_t { None, Name, Variable, Count, Switch };

struct CommandSyntax {
  std::string_view keywords;
  CommandKind kind;
  OperandKind operand = OperandKind::None;
  std::array<std::string_view, 2> options{};
};

// The first match is used, so `monitor` comes after `monitor set`.
constexpr auto kCommandSyntax = std::to_array<CommandSyntax>({
    {"model in", CommandKind::ModelIn, OperandKind::Name},
    {"model clear", CommandKind::ModelClear},
    {"data in", CommandKind::DataIn, OperandKind::Name},
    {"data to", CommandKind::DataTo, OperandKind::Name},
    {"data clear", CommandKind::DataClear},
    {"compile", CommandKind::Compile, OperandKind::None, {"nchains"}},
    {"parameters in", CommandKind::ParametersIn, OperandKind::Name, {"chain"}},
    {"inits in", CommandKind::ParametersIn, OperandKind::Name, {"chain"}},
    {"parameters to", CommandKind::ParametersTo, OperandKind::Name, {"chain"}},
    {"initialize", CommandKind::Initialize},
    {"adapt", CommandKind::Adapt, OperandKind::Count, {"by"}},
    {"update", CommandKind::Update, OperandKind::Count, {"by"}},
    {"monitor set", CommandKind::Monitor, OperandKind::Variable, {"thin", "type"}},
    {"monitor clear", CommandKind::MonitorClear, OperandKind::Variable, {"type"}},
    {"monitor", CommandKind::Monitor, OperandKind::Variable, {"thin", "type"}},
    {"coda", CommandKind::Coda, OperandKind::Variable, {"stem"}},
    {"samplers to", CommandKind::SamplersTo, OperandKind::Name},
    {"load", CommandKind::Load, OperandKind::Name},
    {"unload", CommandKind::Unload, OperandKind::Name},
    {"list modules", CommandKind::ListModules},
    {"list factories", CommandKind::ListFactories, OperandKind::None, {"type"}},
    {"set factory", CommandKind::SetFactory, OperandKind::Switch, {"type"}},
    {"cd", CommandKind::Cd, OperandKind::Name},
    {"pwd", CommandKind::Pwd},
    {"dir", CommandKind::Dir},
    {"run", CommandKind::Run, OperandKind::Name},
    {"exit", CommandKind::Exit},
});

std::int64_t parse_integer(Span token, std::int64_t minimum) {
  constexpr std::int64_t kMaxInteger = 2'147'483'647;
  const std::string_view text = token.get_text();
  std::int64_t value = 0;
  const auto [end, error_code] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error_code != std::errc() || end != text.data() + text.size() || value < minimum || value > kMaxInteger) {
    throw Error(token, fmt::format("expected an integer from {} to {}", minimum, kMaxInteger),
                "Write it out in digits.");
  }
  return value;
}

class ScriptBuilder : public Cursor {
 public:
  ScriptBuilder(const Source& source, std::vector<script::Command>& commands) : Cursor(source), commands_(&commands) {}

  void add_word(Span token) { words_.push_back(token); }
  void add_option(Span name) { options_.push_back({name, {}}); }
  void set_option_value(Span value) { options_.back().value = value; }
  void add_index(Span /*here*/) { command_.indices.emplace_back(); }

  void set_first_index(Span token) {
    const std::int64_t first = parse_integer(token, 1);
    command_.indices.back() = {first, first};
  }

  void set_last_index(Span token) {
    if (auto& range = command_.indices.back()) range->last = parse_integer(token, range->first);
  }

  void finish_command(Span match) {
    command_.span = merge_spans(match, find_previous_token_end({match.source, match.end, match.end}));
    const CommandSyntax& syntax = find_command_syntax();
    command_.kind = syntax.kind;
    parse_operand(syntax);
    for (const Option& option : options_) parse_option(syntax, option);
    commands_->push_back(std::exchange(command_, {}));
    words_.clear();
    options_.clear();
  }

 private:
  struct Option {
    Span name;
    Span value;
  };

  [[nodiscard]] const CommandSyntax& find_command_syntax() const {
    const std::string first_word(words_[0].get_text());
    const std::string first_two_words =
        words_.size() > 1 ? fmt::format("{} {}", first_word, words_[1].get_text()) : first_word;
    std::vector<std::string> command_names;
    for (const CommandSyntax& syntax : kCommandSyntax) {
      if (syntax.keywords == first_two_words || syntax.keywords == first_word) return syntax;
      command_names.emplace_back(syntax.keywords);
    }
    std::string hint = suggest_spelling(first_word, command_names);
    if (hint.empty()) hint = suggest_spelling(first_two_words, command_names);
    if (hint.empty()) hint = fmt::format("The commands are: {}.", fmt::join(command_names, ", "));
    throw Error(command_.span, fmt::format("unknown command '{:.40}'", first_two_words), hint);
  }

  void parse_operand(const CommandSyntax& syntax) {
    constexpr std::array kOperandDescriptions{"nothing more", "one name", "one variable", "a number of iterations",
                                              "a name, then 'on' or 'off'"};
    const auto operands = std::span(words_).subspan(syntax.keywords.find(' ') == std::string_view::npos ? 1 : 2);
    const bool is_switch = syntax.operand == OperandKind::Switch;
    const std::size_t expected_count = (syntax.operand == OperandKind::None ? 0 : 1) + (is_switch ? 1 : 0);
    if (operands.size() != expected_count || (syntax.operand != OperandKind::Variable && !command_.indices.empty()) ||
        (is_switch && operands[1].get_text() != "on" && operands[1].get_text() != "off")) {
      throw Error(command_.span,
                  fmt::format("'{}' takes {}", syntax.keywords,
                              kOperandDescriptions.at(static_cast<std::size_t>(syntax.operand))),
                  "Write one command per line, and put a name with spaces or brackets in double quotes.");
    }
    if (syntax.operand == OperandKind::Count) {
      command_.iteration_count = parse_integer(operands[0], 0);
    } else if (expected_count > 0) {
      command_.name = strip_quotes(operands[0]);
    }
  }

  void parse_option(const CommandSyntax& syntax, const Option& option) {
    const std::string_view name = option.name.get_text();
    if (std::ranges::count(syntax.options, name) == 0) {
      throw Error(option.name, fmt::format("'{}' has no option '{}'", syntax.keywords, name),
                  syntax.options[0].empty() ? "Remove it."
                                            : fmt::format("It takes {}{}{}.", syntax.options[0],
                                                          syntax.options[1].empty() ? "" : " and ", syntax.options[1]));
    }
    if (name == "nchains") command_.chain_count = parse_integer(option.value, 1);
    if (name == "chain") command_.chain = parse_integer(option.value, 1);
    if (name == "thin") command_.thin = parse_integer(option.value, 1);
    if (name == "type") command_.type = strip_quotes(option.value);
    if (name == "stem") command_.stem = strip_quotes(option.value);
    if (name == "by") parse_integer(option.value, 0);  // only affects JAGS's progress bar
  }

  std::vector<script::Command>* commands_;
  script::Command command_;
  std::vector<Span> words_;
  std::vector<Option> options_;
};

using Builder = ScriptBuilder;

struct Padding : Skip<Blank, LineComment, BlockComment> {};
struct Punctuation : sor<Blank, Newline, Literal<"/*">, one<',', ';', '#', '"', '(', ')', '[', ']'>> {};
struct Word : sor<Quoted<'"'>, Quoted<'\''>, plus<not_at<Punctuation>, pegtl::any>> {};

struct Index
    : seq<WithAction<&Builder::add_index>, Padding,
          opt<WithAction<&Builder::set_first_index, Digits>, Padding,
              opt<one<':'>, Padding, Must<WithAction<&Builder::set_last_index, Digits>, "a number">, Padding>>> {};
struct Indices : seq<one<'['>, pegtl::list<Index, one<','>>, Must<one<']'>, "a number, ',' or ']'">, Padding> {};

struct OptionLookahead : at<PlainName, Padding, one<'('>> {};
struct NamedOption
    : seq<OptionLookahead, WithAction<&Builder::add_option, PlainName>, Padding, one<'('>, Padding,
          Must<WithAction<&Builder::set_option_value, Word>, "a value">, Padding, Must<one<')'>, "')'">, Padding> {};
struct Options : star<sor<seq<one<','>, Padding, Must<NamedOption, "an option such as thin(10)">>, NamedOption>> {};

struct CommandEnd : sor<Newline, one<';'>, pegtl::eof> {};
struct Line : WithAction<&Builder::finish_command, Must<WithAction<&Builder::add_word, Word>, "a command">, Padding,
                         star<not_at<OptionLookahead>, WithAction<&Builder::add_word, Word>, Padding>, opt<Indices>,
                         Options, Must<at<CommandEnd>, "the end of the command">> {};
struct File : until<pegtl::eof, Padding, sor<CommandEnd, Line>> {};

}  // namespace
}  // namespace conjux::grammar

conjux::script::Script conjux::script::parse_script(Source source) {
  Script script{std::make_shared<const Source>(std::move(source)), {}};
  grammar::ScriptBuilder builder(*script.source, script.commands);
  grammar::parse_grammar<grammar::File>(builder);
  return script;
}
