// Every output file is either complete or absent, however the run terminates.
#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <csignal>
#include <ctime>
#include <map>
#include <thread>

#include "tests/catch.hpp"
#include "tests/cli/shell.hpp"

namespace {

using namespace std::chrono_literals;
using FileContents = std::map<std::string, std::string>;

// The program, running in the background.
class ChildProcess {
 public:
  explicit ChildProcess(const std::string& command) : pid_(::fork()) {
    if (pid_ != 0) return;
    std::signal(SIGINT, SIG_DFL);  // a test run in the background inherits SIG_IGN
    ::execl("/bin/sh", "sh", "-c", command.c_str(), nullptr);
    ::_exit(127);
  }
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;
  ~ChildProcess() { terminate_with_signal(SIGKILL); }

  bool is_running() {
    has_exited_ = has_exited_ || ::waitpid(pid_, &status_, WNOHANG) != 0;
    return !has_exited_;
  }

  void send_signal(int signal) {
    if (is_running()) ::kill(pid_, signal);
  }

  // Sends `signal` until the process exits, and returns whether that signal terminated it.
  bool terminate_with_signal(int signal) {
    for (; is_running(); std::this_thread::sleep_for(1ms)) send_signal(signal);
    return WIFSIGNALED(status_) && WTERMSIG(status_) == signal;
  }

  // The exit status, or -1 after a signal.
  int wait_for_exit() {
    while (is_running()) std::this_thread::sleep_for(1ms);
    return WIFEXITED(status_) ? WEXITSTATUS(status_) : -1;
  }

  // Waits until the process has used 80 ms of CPU time, several times its start-up cost.
  void wait_for_cpu_time() {
    clockid_t clock{};
    timespec cpu_time{};
    REQUIRE(::clock_getcpuclockid(pid_, &clock) == 0);
    while (is_running() && ::clock_gettime(clock, &cpu_time) == 0 && cpu_time.tv_sec == 0 &&
           cpu_time.tv_nsec < 80'000'000)
      std::this_thread::sleep_for(1ms);
  }

 private:
  pid_t pid_;
  int status_ = 0;
  bool has_exited_ = false;
};

// A FIFO that blocks the program during a write, until it is read.
class NamedPipe {
 public:
  explicit NamedPipe(const std::filesystem::path& path) : path_(path) {
    REQUIRE(::mkfifo(path.c_str(), 0600) == 0);
    descriptor_ = ::open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC);
  }
  NamedPipe(const NamedPipe&) = delete;
  NamedPipe& operator=(const NamedPipe&) = delete;
  ~NamedPipe() {
    ::close(descriptor_);
    ::unlink(path_.c_str());
  }

  void wait_for_first_byte(ChildProcess& writer) const {
    pollfd poll_request{descriptor_, POLLIN, 0};
    while (::poll(&poll_request, 1, 10) <= 0) {
      if (!writer.is_running()) FAIL("the program ended before it wrote");
    }
  }

  [[nodiscard]] std::string read_to_end() const {
    ::fcntl(descriptor_, F_SETFL, 0);
    std::string text;
    std::array<char, 4096> buffer{};
    for (ssize_t byte_count = 0; (byte_count = ::read(descriptor_, buffer.data(), buffer.size())) > 0;)
      text.append(buffer.data(), static_cast<std::size_t>(byte_count));
    return text;
  }

 private:
  std::filesystem::path path_;
  int descriptor_ = -1;
};

// A directory that contains some outputs of an earlier run.
struct ExistingOutputsFixture : Shell {
  ExistingOutputsFixture() {
    write_file("twice.cjx", "function twice(x) = 2 * x\n");
    write_file("m.cjx", "import \"twice.cjx\"\ndata y\nmu ~ Normal(0, sd = twice(2))\ny ~ Logistic(mu, 1)\n");
    write_file("wide.cjx", "z[1:2000] ~ Normal(0, sd = 1)\nmu = max(z)\n");
    write_file("y.csv", "y\n1.2\n0.4\n2.9\n");
    write_file("m.bug", "model { p ~ dbeta(1, 1) }");
    write_file("m.cmd", "model in m.bug\ncompile, nchains(2)\nmonitor p\nupdate 10000\ncoda *, stem(c)\n");
    for (const char* name : {"d.csv", "cindex.txt", "s-1.csv", "page.html"}) write_file(name, "old");
    expect_exit(0, "simulate " + model_arguments + " --draws 10000 --output earlier.csv");
  }

  [[nodiscard]] FileContents read_all_files() const {
    FileContents contents;
    for (const std::string& name : list_file_names()) {
      if (name != ".out" && name != ".err" && std::filesystem::is_regular_file(resolve_path(name)))
        contents[name] = read_file(name);
    }
    return contents;
  }

  [[nodiscard]] std::string make_background_command(const std::string& arguments) const {
    return make_shell_command(">.out 2>.err " + arguments);
  }

  // Each format contains the same number of complete rows.
  void check_draw_files_consistent() const {
    const std::size_t draw_count = read_lines("cchain1.txt").size();
    CHECK(read_file("cindex.txt") == "mu 1 " + std::to_string(draw_count) + '\n');
    CHECK(read_lines("cchain2.txt").size() == draw_count);
    CHECK(read_lines("d.csv").size() == 1 + 2 * draw_count);
    CHECK(read_file("s-2.csv").find("num_samples") != std::string::npos);
    for (const char* name : {"d.csv", "cchain2.txt", "s-2.csv"}) CHECK(read_file(name).ends_with('\n'));
  }

  const std::string model_arguments = "m.cjx --data y.csv --seed 1 --chains 2 --monitor mu";
  const std::string draw_options = " --output d.csv --coda c --stan-csv s";
  const std::string report_option = " --report page.html";
  const std::string long_run = "run " + model_arguments + " --draws 1e8 --thin 50";
  const std::string long_simulation = "simulate wide.cjx --chains 2 --monitor mu --draws 1e8";
  // Each command line with the last file that it writes, which exceeds the capacity of a pipe.
  const std::map<std::string, std::string> last_output_by_command{
      {"run " + model_arguments + " --draws 10000" + draw_options + report_option, "s-2.csv"},
      {"simulate " + model_arguments + " --draws 10000" + draw_options, "s-2.csv"},
      {"summarize earlier.csv" + draw_options, "s-2.csv"},
      {"script m.cmd --no-summary", "cchain2.txt"}};
};

}  // namespace

TEST_CASE_METHOD(ExistingOutputsFixture, "a kill during sampling changes no file") {
  const FileContents before = read_all_files();
  for (const std::string& command_line : {long_run + draw_options + report_option, long_simulation + draw_options,
                                          long_run + " --no-summary --output d.csv"}) {
    INFO(command_line);
    ChildProcess child(make_background_command(command_line));
    child.wait_for_cpu_time();
    CHECK(child.terminate_with_signal(SIGKILL));
    CHECK((read_all_files() == before));
  }
}

TEST_CASE_METHOD(ExistingOutputsFixture, "a kill or a second Ctrl-C during writing changes no file") {
  const FileContents before = read_all_files();
  for (const auto& [command_line, last_output] : last_output_by_command) {
    for (const int signal : {SIGKILL, SIGTERM, SIGINT}) {
      INFO(command_line << ", signal " << signal);
      const NamedPipe pipe(resolve_path(last_output));
      ChildProcess child(make_background_command(command_line));
      pipe.wait_for_first_byte(child);
      CHECK(child.terminate_with_signal(signal));
      CHECK((read_all_files() == before));
    }
  }
}

TEST_CASE_METHOD(ExistingOutputsFixture, "one Ctrl-C during writing lets it finish") {
  const std::string command_line = "run " + model_arguments + " --draws 10000" + draw_options + report_option;
  std::string piped;
  {
    const NamedPipe pipe(resolve_path("s-2.csv"));
    ChildProcess child(make_background_command(command_line));
    pipe.wait_for_first_byte(child);
    child.send_signal(SIGINT);
    piped = pipe.read_to_end();
    CHECK(child.wait_for_exit() == 130);
  }
  write_file("s-2.csv", piped);
  const FileContents interrupted = read_all_files();
  expect_exit(0, command_line);
  CHECK((read_all_files() == interrupted));
}

TEST_CASE_METHOD(ExistingOutputsFixture, "Ctrl-C or SIGTERM during sampling leaves only complete files") {
  const int signal = GENERATE(SIGINT, SIGTERM);
  const bool is_run = GENERATE(true, false);
  const FileContents before = read_all_files();
  ChildProcess child(
      make_background_command(is_run ? long_run + draw_options + report_option : long_simulation + draw_options));
  child.wait_for_cpu_time();
  child.send_signal(signal);
  const int status = child.wait_for_exit();
  CHECK((status == 128 + signal || status == -1));
  if (status == -1 || read_file(".err").contains("error: ")) {  // a build with sanitizers may have had no draws yet
    CHECK((read_all_files() == before));
    return;
  }
  check_draw_files_consistent();
  CHECK(read_file("page.html").ends_with(is_run ? "</html>\n" : "old"));
  CHECK(read_file(".out").find("stopped early") != std::string::npos);
  CHECK(read_all_files().size() == before.size() + 3);
}

TEST_CASE_METHOD(ExistingOutputsFixture, "Ctrl-C ends streamed draws with a complete row") {
  const NamedPipe pipe(resolve_path("stream"));
  ChildProcess child(
      make_background_command("run " + model_arguments + " --draws 2e9 --no-summary --output - >stream"));
  pipe.wait_for_first_byte(child);
  child.send_signal(SIGINT);
  CHECK(pipe.read_to_end().ends_with('\n'));
  CHECK(child.wait_for_exit() == 130);
  CHECK(read_file(".err").find("stopped early") != std::string::npos);
}

TEST_CASE_METHOD(ExistingOutputsFixture, "a failed write changes no file") {
  const FileContents before = read_all_files();
  const std::string file_size_limit = "ulimit -f 40;";
  for (const auto& [command_line, last_output] : last_output_by_command)
    expect_exit(1, command_line, "cannot write", file_size_limit);
  for (const char* output : {"--output d.csv", "--no-summary --output d.csv", "--coda c", "--stan-csv s"})
    expect_exit(1, "run " + model_arguments + " --draws 10000 " + output, "cannot write", file_size_limit);
  // The draws are within the file size limit, and the report is not.
  expect_exit(1, "run " + model_arguments + " --draws 10" + draw_options + report_option, "cannot write 'page.html'",
              file_size_limit);
  expect_exit(1, "run m.cjx --set y=inf" + draw_options + report_option, "m.cjx:4:");
  CHECK((read_all_files() == before));
}

TEST_CASE_METHOD(ExistingOutputsFixture, "a bad path is reported before sampling") {
  const FileContents before = read_all_files();
  const std::string cpu_time_limit = "ulimit -t 5;";
  for (const std::string path : {"absent/x", "y.csv/x"}) {
    for (const char* option : {" --output ", " --coda ", " --stan-csv "}) {
      for (const std::string& command_line : {long_run, long_simulation})
        expect_exit(1, command_line + option + path, "cannot write '" + path, cpu_time_limit);
    }
    expect_exit(1, long_run + draw_options + " --report " + path, "cannot write '" + path, cpu_time_limit);
  }
  expect_exit(1, long_run + " --output .", "cannot write '.'", cpu_time_limit);
  CHECK((read_all_files() == before));
  write_file("m.cmd", "model in m.bug\ncompile\nmonitor p\nupdate 2000000000\ncoda *, stem(absent/x)\n");
  expect_exit(1, "script m.cmd", "cannot write 'absent/x", cpu_time_limit);
}

TEST_CASE_METHOD(ExistingOutputsFixture, "an output never replaces an input or another output") {
  write_file("start-1.csv", "mu\n0.5\n");
  write_file("new.csv", "y\nNA\n");
  std::filesystem::create_symlink("y.csv", resolve_path("link"));
  std::filesystem::create_symlink("twice.cjx", resolve_path("xchain2.txt"));
  std::filesystem::create_symlink("m.bug", resolve_path("cchain1.txt"));
  std::filesystem::create_symlink("both", resolve_path("dangling"));
  const FileContents before = read_all_files();
  const std::string run = "run " + model_arguments + " --inits start-1.csv --predict new.csv ";
  for (const std::string input : {"m.cjx", "./twice.cjx", "y.csv", "link", "start-1.csv", "new.csv"}) {
    for (const char* option : {"--output ", "--report "}) expect_exit(1, run + option + input, "would overwrite");
  }
  for (const std::string& command_line :
       {run + "--stan-csv start", run + "--coda x", run + "--coda a --output aindex.txt",
        run + "--report both --output both", run + "--report dangling --output both",
        "simulate " + model_arguments + " --output twice.cjx", std::string("run m.cjx --data link --output y.csv"),
        std::string("summarize earlier.csv --output earlier.csv"), std::string("script m.cmd")}) {
    expect_exit(1, command_line, "would overwrite");
  }
  CHECK((read_all_files() == before));
}
