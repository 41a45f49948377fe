// The conjux program: runs the requested command, and converts exceptions into error messages.
#include <csignal>
#include <exception>
#include <new>
#include <stdexcept>

#include "cli/arguments.hpp"
#include "cli/console.hpp"

int main(int argc, char** argv) {
  using namespace conjux;
  constexpr std::string_view kOutOfMemory =
      "error: out of memory\n"
      "help: Keep fewer draws with --draws or --monitor, or stream them with --no-summary --output FILE --draws N.\n";
  std::signal(SIGXFSZ, SIG_IGN);  // exceeding the file size limit is then a write error
  try {
    const cli::Invocation invocation = cli::parse_arguments(argc, argv);
    invocation.command(invocation.options);
  } catch (const Error& error) {
    cli::print_to_stderr(replace_control_characters(error.what()) + '\n');
  } catch (const std::bad_alloc&) {
    cli::print_to_stderr(kOutOfMemory);
  } catch (const std::length_error&) {
    cli::print_to_stderr(kOutOfMemory);
  } catch (const std::exception& error) {
    cli::print_to_stderr("error: " + replace_control_characters(error.what()) + '\n');
  }
  cli::exit_process(cli::ExitStatus::BadInput);
}
