// Text decoding, error formatting, scripts, and the directory of invalid programs.
#include "lang/source.hpp"

#include "lang/error.hpp"
#include "lang/parse.hpp"
#include "lang/script.hpp"
#include "tests/catch.hpp"
#include "tests/temporary_directory.hpp"

using namespace conjux;
using namespace std::string_literals;

TEST_CASE("every encoding reads as the same text") {
  TemporaryDirectory directory;
  const auto decode_bytes = [&](const std::string& bytes) {
    return read_source(directory.write_file("f", bytes)).text;
  };
  CHECK(decode_bytes("μ=1") == "μ=1");
  CHECK(decode_bytes("\xEF\xBB\xBFμ=1") == "μ=1");
  CHECK(decode_bytes("\xFF\xFE\xBC\x03=\0001\0"s) == "μ=1");
  CHECK(decode_bytes("\xFE\xFF\x03\xBC\0=\0001"s) == "μ=1");
  CHECK(decode_bytes("").empty());
  CHECK(decode_bytes("Z\xFCrich,\x80,\xE9\xE9,caf\xE9") == "Zürich,€,éé,café");
  CHECK(decode_bytes("Zürich,Z\xFCrich") == "Zürich,Zürich");
  CHECK_THROWS_AS(read_source(directory.get_path() / "absent"), Error);
  CHECK_THROWS_AS(read_source(directory.get_path()), Error);
}

TEST_CASE("an error reports its column in characters") {
  const Source source{"m.cjx", "a = 1\r\nμ\t= σσ + 1\r\n"};
  CHECK(Error({&source, 12, 16}, "unknown", "Define it.").what() ==
        "m.cjx:2:5: error: unknown\n  μ = σσ + 1\n      ^^\nhelp: Define it."s);
  const Source old_mac{"m.cjx", "a\r\rb"};
  CHECK(Span{&old_mac, 3, 4}.format_location() == "m.cjx:3:1");
  CHECK(Error("no location").what() == "error: no location"s);
}

TEST_CASE("a long line is clipped around the span") {
  const Source source{"m.cjx", std::string(5000, 'a') + "X" + std::string(5000, 'b')};
  const std::string excerpt = Span{&source, 5000, 5001}.format_excerpt();
  CHECK(excerpt.size() < 200);
  CHECK(excerpt.find('^') - excerpt.find('\n') - 1 == excerpt.find('X'));
}

TEST_CASE("only near spellings are suggested") {
  const std::vector<std::string> names{"x", "theta", "Normal"};
  CHECK(suggest_spelling("thetta", names) == "Did you mean 'theta'?");
  CHECK(suggest_spelling("nromal", names) == "Did you mean 'Normal'?");
  CHECK(suggest_spelling("X", names) == "Did you mean 'x'?");
  CHECK(suggest_spelling("y", names).empty());
  CHECK(suggest_spelling("sigma", names).empty());
}

TEST_CASE("a script is a list of commands") {
  using script::CommandKind;
  const auto parsed =
      script::parse_script({"s.cmd",
                            "/* two\nlines */ load glm\r\nmodel in \"my model.bug\" # note\n"
                            "data in ../d-1.R; compile, nchains(3)\ninits in i.R, chain(2)\ninitialize\n"
                            "update 1000, by(10)\nmonitor set mu[2, 1:3, ] , thin(5) type(mean)\n"
                            "monitor clear mu\ncoda *, stem('out/a')\n"
                            "set factory \"mix::TemperedMix\" off, type(sampler)\nexit"});
  const auto& commands = parsed.commands;
  std::vector<CommandKind> kinds;
  for (const auto& command : commands) kinds.push_back(command.kind);
  REQUIRE(kinds == std::vector{CommandKind::Load, CommandKind::ModelIn, CommandKind::DataIn, CommandKind::Compile,
                               CommandKind::ParametersIn, CommandKind::Initialize, CommandKind::Update,
                               CommandKind::Monitor, CommandKind::MonitorClear, CommandKind::Coda,
                               CommandKind::SetFactory, CommandKind::Exit});
  CHECK(commands[1].name == "my model.bug");
  CHECK(commands[1].span.get_text() == "model in \"my model.bug\"");
  CHECK(commands[2].name == "../d-1.R");
  CHECK(commands[3].chain_count == 3);
  CHECK(commands[4].chain == 2);
  CHECK(commands[6].iteration_count == 1000);
  CHECK(commands[7].indices == decltype(commands[7].indices){{{2, 2}}, {{1, 3}}, std::nullopt});
  CHECK(commands[7].thin == 5);
  CHECK(commands[7].type == "mean");
  CHECK(commands[8].type == "trace");
  CHECK(commands[9].name == "*");
  CHECK(commands[9].stem == "out/a");
}

TEST_CASE("each invalid program gives the error that its comments specify") {
  for (const auto& file : std::filesystem::directory_iterator(CONJUX_SOURCE_DIR "/tests/lang/bad")) {
    const Source source = read_source(file.path());
    const auto read_annotation = [&](const std::string& label) {
      const std::size_t offset = source.text.find(label);
      return offset == std::string::npos
                 ? ""
                 : source.text.substr(offset + label.size(), source.text.find('\n', offset) - offset - label.size());
    };
    try {
      if (file.path().extension() == ".cmd") {
        script::parse_script(source);
      } else {
        parse_program(source);
      }
      FAIL_CHECK(source.name << " was accepted");
    } catch (const Error& error) {
      const std::string message = error.what();
      INFO(message);
      CHECK(message.starts_with(source.name + ":" + read_annotation("# location: ") + ": error: "));
      CHECK(error.get_cause().find(read_annotation("# cause: ")) != std::string::npos);
      if (const std::string help = read_annotation("# help: "); !help.empty()) {
        CHECK(message.find(help, message.find("\nhelp: ")) != std::string::npos);
      }
    }
  }
}
