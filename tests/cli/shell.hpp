// Runs the conjux executable in a temporary directory.
#pragma once

#include <sys/wait.h>

#include <cstdlib>
#include <string>
#include <vector>

#include "tests/catch.hpp"
#include "tests/temporary_directory.hpp"

struct ProcessResult {
  int status = -1;  // -1 if terminated by a signal
  std::string standard_output;
  std::string standard_error;
};

class Shell : public TemporaryDirectory {
 public:
  [[nodiscard]] std::string make_shell_command(const std::string& arguments,
                                               const std::string& shell_prefix = "") const {
    return "cd '" + get_path().string() + "' && " + shell_prefix + " exec '" CONJUX_PROGRAM "' " + arguments;
  }

  // `shell_prefix` is shell code that runs before the program.
  ProcessResult run_program(const std::string& arguments, const std::string& shell_prefix = "") {
    const int wait_status = std::system(make_shell_command(">.out 2>.err " + arguments, shell_prefix).c_str());
    return {WIFEXITED(wait_status) ? WEXITSTATUS(wait_status) : -1, read_file(".out"), read_file(".err")};
  }

  ProcessResult expect_exit(int expected_status, const std::string& arguments, const std::string& expected_message = "",
                            const std::string& shell_prefix = "") {
    ProcessResult result = run_program(arguments, shell_prefix);
    INFO("conjux " << arguments << '\n' << result.standard_error);
    CHECK(result.status == expected_status);
    CHECK(result.standard_error.find(expected_message) != std::string::npos);
    if (expected_status == 1 || expected_status == 2) CHECK(result.standard_output.empty());
    return result;
  }

  [[nodiscard]] std::vector<std::string> read_lines(const std::string& name) const {
    std::vector<std::string> result;
    std::ifstream file(get_path() / name);
    for (std::string line; std::getline(file, line);) result.push_back(line);
    return result;
  }
};
